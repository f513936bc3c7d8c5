import gzip

import pytest
import sacrebleu

from foveate.cli import main
from foveate_export.corpus import find_test_set, read_lines, read_parallel
from foveate_export.evaluation import score, translate_lines
from foveate_runtime import EngineSettings, Translator
from tests.checkpoints import sentences


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.en", "one\n\ntw\x85ö\n".encode()),
        ("a.en", "\ufeffone\r\n\r\ntw\x85ö".encode()),
        ("a.en", "one\r\rtw\x85ö\r\r\r".encode()),
        ("a.en.GZ", gzip.compress("one\n\ntw\x85ö\n".encode())),
    ],
)
def test_lines_are_read_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_lines(tmp_path / name) == ["one", "", "tw\x85ö"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.en", "zwölf".encode("utf-16"), "a.en is not UTF-8"),
        ("a.gz", gzip.compress(b"one\n")[:-6], "a.gz is not a whole gzip file"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_lines(tmp_path / name)


def test_unequal_line_counts_name_both_files(tmp_path):
    (tmp_path / "a.en").write_text("one\ntwo\n")
    (tmp_path / "a.de").write_text("eins\n")
    with pytest.raises(ValueError, match=r"a\.en has 2 lines, but .*a\.de has 1"):
        read_parallel(tmp_path / "a.en", tmp_path / "a.de")


@pytest.mark.parametrize(
    ("given", "found"), [(".", "test2014"), ("val", "val"), ("test2013.de.gz", "test2013")]
)
def test_a_test_set_is_found_by_folder_name_or_file(tmp_path, given, found):
    for name in ("train", "val", "test2013", "test2014"):
        for language in ("en", "de"):
            (tmp_path / f"{name}.{language}.gz").touch()
    expected = (tmp_path / f"{found}.en.gz", tmp_path / f"{found}.de.gz")
    assert find_test_set(tmp_path / given, "en", "de") == expected
    with pytest.raises(ValueError, match=r"NAME\.en and NAME\.fr"):
        find_test_set(tmp_path / given, "en", "fr")


def test_a_file_may_be_longer_than_the_queue_and_a_bad_line_is_named(tiny_bundle):
    lines = sentences("en")[:12]
    with Translator(tiny_bundle, settings=EngineSettings(max_queue=5)) as translator:
        texts = [each.text for each in translate_lines(translator, lines, "a.en")]
        assert texts == [translator.translate([line])[0].text for line in lines]
        with pytest.raises(ValueError, match=r"a\.en, line 13: the text has"):
            translate_lines(translator, [*lines, "word " * 300], "a.en")


def test_chinese_is_scored_by_character():
    bleu, _ = score(["我今天很高兴见到你"], ["我今天很高兴见到他"], "zh")
    assert "tok:zh" in bleu.signature
    assert bleu.value > 50


def test_the_command_prints_sacrebleus_own_scores(t5_bundle, tmp_path, capsys):
    sources, references = sentences("en")[:3], sentences("de")[:3]
    (tmp_path / "test.en").write_text("\n".join(sources), encoding="utf-8")
    (tmp_path / "test.de").write_text("\n".join(references), encoding="utf-8")
    with Translator(t5_bundle) as translator:
        output = [each.text for each in translator.translate(sources)]

    main(["evaluate", str(t5_bundle), "--data", str(tmp_path)])

    printed = capsys.readouterr().out
    assert f"{sacrebleu.corpus_bleu(output, [references]).score:.2f}  nrefs:1|case:mixed" in printed
    assert f"{sacrebleu.corpus_chrf(output, [references]).score:.2f}  nrefs:1" in printed
