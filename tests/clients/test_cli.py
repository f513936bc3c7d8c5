import json
import subprocess
import sys

import pytest

from foveate.cli import main
from tests.checkpoints import sentences
from tests.helpers import run_foveate

LINES = sentences("en")


@pytest.fixture
def translate(server):
    def run(*arguments, model="tiny", **settings):
        flags = ("--server", server.address, "--model", model)
        return run_foveate("translate", *flags, *arguments, **settings)

    return run


def test_arguments(translate):
    done = translate("Good morning.", "Thank you.", model="en-de")
    assert (done.stdout, done.stderr) == ("Guten Morgen.\nVielen Dank.\n", "")


def test_a_long_input_keeps_its_order(translate, client):
    lines = [f"{number} {LINES[number % 40]}" for number in range(700)]
    expected = [each.text for each in client.translate(lines, model="tiny", max_tokens=6)]
    done = translate("--max-tokens=6", stdin="\n".join(lines).encode())
    assert done.stdout.split("\n")[:-1] == expected


@pytest.mark.parametrize(
    "content",
    [b"Good morning.\n\nThank you.\n", b"\xef\xbb\xbfGood morning.\r\n \r\nThank you."],
)
def test_a_file_as_people_save_it(translate, tmp_path, content):
    (tmp_path / "in.txt").write_bytes(content)
    done = translate("--file", tmp_path / "in.txt", model="en-de")
    assert done.stdout == "Guten Morgen.\n\nVielen Dank.\n"


def test_a_bad_line_is_named_and_costs_no_other(translate):
    done = translate(stdin=b"Good morning.\n" + b"a" * 2_000_001 + b"\nThank you.", model="en-de")
    assert (done.returncode, done.stdout) == (1, "Guten Morgen.\n\nVielen Dank.\n")
    assert "line 2 is left empty: the text has 2,000,001 characters" in done.stderr


def test_a_cut_line_is_reported(translate):
    assert "line 1 is incomplete" in translate(LINES[0], "--max-tokens=2", model="en-de").stderr


def test_json_has_scores_and_alternatives(translate):
    result = json.loads(translate(LINES[0], "--json", "--beam-size=3", "--n-best=2").stdout)
    [runner_up] = result["alternatives"]
    assert runner_up["score"] <= result["score"] < 0


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ((), "zwölf".encode("latin-1"), "is not UTF-8"),
        (("--file", "missing.txt"), b"", "missing.txt"),
        (("--beam-size=99",), b"Hello.", "INVALID_ARGUMENT: beam_size must be from 1 to 16"),
        (("--n-best=2",), b"Hello.", "needs --json"),
    ],
)
def test_a_mistake_gets_one_line(translate, arguments, stdin, message):
    done = translate(*arguments, stdin=stdin)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line


def test_models(server, capsys):
    main(["models", "--server", server.address])
    assert "en-de: en to de, int8 on cpu, from google-t5/t5-small" in capsys.readouterr().out


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "foveate_export.importers", None)
    with pytest.raises(SystemExit, match=r"pip install '\.\[cpu,train\]'"):
        main(["export", "anything", "--out", "anywhere"])


def test_building_the_parser_loads_no_heavy_library():
    program = "import sys, foveate.cli; foveate.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "numpy", "onnxruntime", "pydantic"} & set(loaded)
