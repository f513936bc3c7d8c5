import csv
import gzip
import io
import json
import unicodedata

import numpy as np
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from foveate_export.data.batches import Examples
from foveate_export.data.corpus import find_test_set, read_corpus
from foveate_export.data.lines import read_lines
from foveate_export.importers import import_translator
from tests.toy_language import toy_pairs, write_pairs

PAIRS = [('"Stop," he said; twice.', "„Halt“, sagte er."), ("Twelve", "Zwölf")]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read(folder, name, content):
    data = content if isinstance(content, bytes) else content.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return find_test_set(folder / name, "en", "de").read()


@pytest.fixture(scope="module")
def model(transformer_run):
    return import_translator(str(transformer_run))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("raw.tsv", "".join(f"{a}\t{b}\n" for a, b in PAIRS)),
        ("sheet.tsv", table([("en", "de"), *PAIRS], delimiter="\t")),
        ("plain.csv", table(PAIRS)),
        ("plain.csv.gz", table([("source", "target"), *PAIRS], quoting=csv.QUOTE_ALL)),
        ("EXCEL.CSV", "\ufeff" + table([("EN ", "De"), ("", ""), *PAIRS, ()], delimiter=";")),
        ("titled.csv", table([("Our pairs, 2026",), (), ("en", "de"), *PAIRS])),
        ("wide.csv", table([("id", "German", "English"), *((7, b, a) for a, b in PAIRS)])),
        ("flat.jsonl", "\r\n\r\n".join(json.dumps({"de": b, "en": a}) for a, b in PAIRS)),
        ("hub.jsonl", "\n".join(json.dumps({"translation": {"en": a, "de": b}}) for a, b in PAIRS)),
    ],
    ids=lambda value: value[:12],
)
def test_tables_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, name, content) == PAIRS


@pytest.mark.parametrize("nested", [False, True])
def test_parquet(tmp_path, nested):
    rows = [{"translation": {"en": a, "de": b}} if nested else {"en": a, "de": b} for a, b in PAIRS]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "test.parquet")
    assert find_test_set(tmp_path, "en", "de").read() == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "x,y,z\n1,2,3\n", "needs a header that names en and de"),
        ("a.csv", "en,de\nYes, please,Ja\n", "line 2 has more cells than the header"),
        ("a.csv", 'en,de\n"Yes,Ja\nNo,Nein\n', "unclosed quotation mark"),
        ("a.csv", "en,de\n", "holds no examples"),
        ("a.csv", "en,de\ntwelve,zwölf".encode("cp1252"), "is not UTF-8"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en"', "line 2 is not JSON"),
        ("a.jsonl", '{"en": "a", "fr": "b"}', "line 1 needs fields named en and de"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
    ],
)
def test_an_ambiguous_table_is_explained(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.en", "one\n\ntw\x85ö\n".encode()),
        ("a.en", "\ufeffone\r\n\r\ntw\x85ö".encode()),
        ("a.en", "one\r\rtw\x85ö\r\r\r".encode()),
        ("a.en.GZ", gzip.compress("one\n\ntw\x85ö\n".encode(), mtime=0)),
    ],
)
def test_lines_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_lines(tmp_path / name) == ["one", "", "tw\x85ö"]


def test_a_truncated_gzip_file_is_named(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"one\n")[:-6])
    with pytest.raises(ValueError, match=r"a\.gz is not a whole gzip file"):
        read_lines(tmp_path / "a.gz")


def test_unequal_line_counts_name_both_files(tmp_path):
    (tmp_path / "a.de").write_text("eins\n")
    with pytest.raises(ValueError, match=r"a\.en has 2 lines, but .*a\.de has 1"):
        read(tmp_path, "a.en", "one\ntwo\n")


@pytest.mark.parametrize(
    ("given", "found"), [(".", "test2014"), ("val", "val"), ("test2013.de.gz", "test2013")]
)
def test_a_test_set_is_found_by_folder_name_or_file(tmp_path, given, found):
    for name in ("train", "val", "test2013", "test2014"):
        for language in ("en", "de"):
            (tmp_path / f"{name}.{language}.gz").touch()
    expected = (tmp_path / f"{found}.en.gz", tmp_path / f"{found}.de.gz")
    assert find_test_set(tmp_path / given, "en", "de").files == expected
    with pytest.raises(ValueError, match=r"NAME\.en and NAME\.fr"):
        find_test_set(tmp_path / given, "en", "fr")


def test_a_folders_sets_keep_their_roles(tmp_path):
    for name in ("train", "medieval", "latest", "dev", "newstest2014"):
        write_pairs(tmp_path / f"{name}.tsv", [(name, "x")])
    corpus = read_corpus(tmp_path, "en", "de", held_out=5)
    assert [source for source, _ in corpus.train] == ["latest", "medieval", "train"]
    assert (corpus.valid, corpus.test) == ([("dev", "x")], [])


def test_held_out_sources_are_nowhere_in_training(tmp_path):
    write_pairs(tmp_path / "train.tsv", [(f"s{i % 300}", f"t{i}") for i in range(900)])
    corpus = read_corpus(tmp_path, "en", "de", held_out=10)
    train, valid, test = (
        {s for s, _ in part} for part in (corpus.train, corpus.valid, corpus.test)
    )
    assert (len(train), len(valid), len(test), len(train | valid | test)) == (280, 10, 10, 300)


@given(st.lists(st.text(st.characters(exclude_categories="ZC"), min_size=1) | st.just("</s>")))
def test_a_vocabulary_spells_and_streams_any_text(model, words):
    text = unicodedata.normalize("NFC", " ".join(words)).replace("\ufffd", "?")
    [tokens] = model.codec.encode_targets([text])
    assert model.codec.decode(tokens) == text
    assert all(text.startswith(model.codec.decode(tokens[:end])) for end in range(len(tokens)))


@given(st.integers(1, 500), st.integers(0, 9))
def test_batches_hold_each_example_once_within_the_budget(model, tokens, seed):
    examples = Examples([*toy_pairs(150, (1, 30)), ("x " * 200, "too long")], model)
    batches = examples.batches(tokens, [seed])
    assert sorted(np.concatenate(batches)) == examples.kept == list(range(150))
    assert len(batches) == len(examples.batches(tokens))
    for indices in batches:
        batch = examples.batch(indices, "cpu")
        assert len(indices) == 1 or max(batch.source.numel(), batch.labels.numel()) <= tokens
