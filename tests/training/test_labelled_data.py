import json

import pyarrow
import pytest
from pyarrow import parquet

from foveate_export.data.labelled import LabelledData
from foveate_export.data.labels import collect_labels, match_labels

EXAMPLES = [("Good, really", "pos"), ("Bad", "neg")]


def read(path, kind="text", **columns):
    return [(e.content, e.label) for e in LabelledData(path, kind, **columns).test_set().read()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"Good, really",pos\nBad,neg'),
        (
            "a.CSV",
            "\ufeffMy reviews\r\n\r\n"
            "ID;Sentiment;Review\r\n1;pos;Good, really\r\n;;\r\n2; neg;Bad\r\n",
        ),
        ("a.tsv", "label\tsentence\npos\tGood, really\nneg\tBad\n"),
        ("a.jsonl", "\n".join(json.dumps({"Text": t, "label": c}) for t, c in EXAMPLES)),
    ],
)
def test_a_table_reads_as_a_clean_one(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read(tmp_path / name) == read(tmp_path) == EXAMPLES


def test_parquet_gives_its_class_names_and_images(tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    table = pyarrow.table(
        {"img": [{"bytes": b"one", "path": None}], "label": [1]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    parquet.write_table(table, tmp_path / "test-00000-of-00001.parquet")
    assert read(tmp_path, "image") == [(b"one", "dog")]


def test_folders_give_sets_and_classes(tmp_path):
    for part in ("Train", "Test"):
        for text, label in EXAMPLES:
            (tmp_path / part / label).mkdir(parents=True)
            (tmp_path / part / label / "1.txt").write_text(text if part == "Test" else "other")
            (tmp_path / part / label / "._1.txt").write_bytes(b"\0\xff")
    assert sorted(read(tmp_path)) == sorted(EXAMPLES)


def test_other_columns_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("Title,Stars\nFine,5.0\n")
    assert read(tmp_path, input_column="Title", label_column="stars") == [("Fine", "5")]
    with pytest.raises(ValueError, match="input_column"):
        read(tmp_path)


def test_a_missing_label_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nFine,pos\nBad,\n")
    with pytest.raises(ValueError, match="line 3 has no label"):
        read(tmp_path)


def test_labels_match_by_name_number_or_abbreviation():
    assert collect_labels(["10", "2", "2"]) == ("2", "10")
    assert collect_labels(["Spam", "ham", "spam"]) == ("ham", "Spam")
    for found in (["positive", "Negative"], ["1", "0"], ["pos", "neg"]):
        assert match_labels(found, ["NEGATIVE", "POSITIVE"]) == [1, 0]
    with pytest.raises(ValueError, match="cat are not the model's"):
        match_labels(["cat"], ["NEGATIVE", "POSITIVE"])
