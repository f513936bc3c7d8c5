from pathlib import Path

from grpc_tools import protoc

PROTOS = Path(__file__).parents[2] / "protos"


def test_the_committed_stubs_are_current(tmp_path):
    sources = map(str, PROTOS.rglob("*.proto"))
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    assert protoc.main(["protoc", f"-I{PROTOS}", *outputs, *sources]) == 0
    generated = list(tmp_path.rglob("*.py"))
    assert generated
    for file in generated:
        assert file.read_text() == (PROTOS / file.relative_to(tmp_path)).read_text(), "make protos"
