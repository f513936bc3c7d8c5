import csv
import io
import json

import pytest
from PIL import Image

from tests.helpers import run_foveate
from tests.pictures import encoded, ship


@pytest.fixture
def classify(server, tmp_path):
    def run(model, *arguments, stdin=b""):
        flags = "--server", server.address, "--model", model
        return run_foveate("classify", *flags, *arguments, stdin=stdin, cwd=tmp_path)

    return run


def test_texts_files_and_folders_mix(classify, tmp_path):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews" / "a.TXT").write_bytes(b"\xef\xbb\xbf" + b"Awful.\r\n" * 300)
    (tmp_path / "reviews" / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "reviews" / "poster.png").write_bytes(encoded(ship()))
    done = classify("sentiment", "A fine \x1b[2Jfilm. " * 40, "reviews", "--attention")
    first, attended, second, _ = done.stdout.splitlines()
    assert "POSITIVE" in first
    assert "\x1b" not in done.stdout
    assert "attention:" in attended
    assert second.split()[1:] == ["NEGATIVE", "reviews/a.TXT", "(2", "windows)"]


def test_csv_keeps_text_as_text(classify):
    done = classify("sentiment", "--format=csv", "--top-k=9", stdin=b'=1+1, "great"\r\n\r\nBad.')
    first, second = csv.DictReader(io.StringIO(done.stdout))
    assert first["input"] == '\'=1+1, "great"'
    assert (second["label"], second["label_2"]) == ("NEGATIVE", "POSITIVE")


def test_a_bad_image_fails_alone_and_the_rest_get_heat_maps(classify, tmp_path):
    for name in ("a/ship.png", "b/ship.png", "a/cut.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encoded(ship())[: 200 if "cut" in name else None])
    done = classify("cifar10", "a", "b", "--format=json", "--attention")
    cut, *ships = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert "truncated" in cut["error"]
    assert [each["label"] for each in ships] == ["ship", "ship"]
    overlays = {tmp_path / each["heat_map"]["overlay"] for each in ships}
    assert [Image.open(path).format for path in overlays] == ["JPEG", "JPEG"]


def test_a_file_that_is_not_text_fails_alone(classify, tmp_path):
    (tmp_path / "old.txt").write_bytes("Très bien".encode("latin-1"))
    done = classify("sentiment", "old.txt", "Lovely.")
    assert "save it as UTF-8" in done.stderr
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["failed", "POSITIVE"]


def test_a_mistyped_path_is_not_classified_as_a_text(classify):
    done = classify("sentiment", "reviews/one.txt")
    assert (done.stdout, done.stderr) == (
        "",
        "foveate: there is no file or folder reviews/one.txt\n",
    )
