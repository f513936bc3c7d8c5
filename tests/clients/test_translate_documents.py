import json

import pytest

from foveate.cli import main


@pytest.fixture
def translate(server, capfd):
    def run(*arguments):
        main(["translate", "--model=en-de", f"--server={server.address}", *map(str, arguments)])
        return capfd.readouterr().out

    return run


def test_a_folder_is_mirrored_with_each_file_as_it_was_saved(translate, tmp_path):
    shapes = {
        "a.TXT": "\ufeff  {}\r\n\r\n{}",
        "guide/b.md": "\ufeff# {}\r\n\r\n- *{}*\r\n\r\n```\r\nthe dog\r\n```\r\n",
        "guide/c.html": "<p title='the dog'>{}</p>\n<b>{}</b>",
        "guide/mac.md": "# {}\r\r- {}\r",
        "blank.txt": "\n",
    }
    (tmp_path / "guide").mkdir()
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    for name, shape in shapes.items():
        (tmp_path / name).write_bytes(shape.format("Good morning.", "Thank you.").encode())
    for _ in range(2):  # the second time, the translations lie within the folder
        translate(tmp_path, "--out", tmp_path / "de")
    out = tmp_path / "de"
    assert {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*.*")} == {
        name: shape.format("Guten Morgen.", "Vielen Dank.").encode()
        for name, shape in shapes.items()
    }


def test_one_file_goes_to_standard_output(translate, tmp_path):
    (tmp_path / "a.html").write_text("<p>Good\nmorning.</p>", "utf-8-sig")
    assert translate(tmp_path / "a.html") == "<p>Guten\nMorgen.</p>"
    assert translate("--file", tmp_path / "a.html") == "<p>Guten\nMorgen.</p>"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_a_file_that_is_not_utf8_is_named_and_costs_no_other(translate, tmp_path, capfd, encoding):
    (tmp_path / "a.txt").write_text("A café." if encoding == "latin-1" else "A dog.", encoding)
    (tmp_path / "b.txt").write_text("Thank you.")
    with pytest.raises(SystemExit):
        translate(tmp_path, "--out", tmp_path / "de")
    assert "a.txt is not UTF-8" in capfd.readouterr().err
    assert [path.read_text() for path in (tmp_path / "de").iterdir()] == ["Vielen Dank."]


def test_a_source_is_never_overwritten(translate, tmp_path):
    (tmp_path / "a.txt").write_text("Thank you.")
    for source, out in ((tmp_path, tmp_path), (tmp_path / "a.txt", tmp_path / "a.txt")):
        with pytest.raises(SystemExit, match="would overwrite"):
            translate(source, "--out", out)
    with pytest.raises(SystemExit, match="give --out"):
        translate(tmp_path)
    with pytest.raises(SystemExit, match="no file or folder"):
        translate("missing.md")


def test_a_glossary_a_prefix_and_alignment(translate, tmp_path):
    (tmp_path / "terms.json").write_text('{"cart": "Korb"}\r\n', "utf-8-sig")
    flags = "--glossary", tmp_path / "terms.json", "--term=red=purpurn", "--prefix=Mein"
    result = json.loads(translate("The cart is red.", *flags, "--alignment", "--json"))
    assert result["text"] == "Mein Korb ist purpurn."
    assert [4, 8, 5, 9] in result["alignment"]
