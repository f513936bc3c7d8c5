from pathlib import Path

from grpc_tools import protoc
from tritonclient.grpc import model_config_pb2, service_pb2

from foveate_proto.open_inference import SERVICE

PROTOS = Path(__file__).parents[2] / "protos"


def test_the_committed_stubs_are_current(tmp_path):
    sources = map(str, PROTOS.rglob("v1/*.proto"))
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    assert protoc.main(["protoc", f"-I{PROTOS}", *outputs, *sources]) == 0
    generated = list(tmp_path.rglob("*.py"))
    assert generated
    for file in generated:
        assert file.read_text() == (PROTOS / file.relative_to(tmp_path)).read_text(), "make protos"


def test_the_committed_descriptors_are_current(tmp_path):
    source, out = PROTOS / "foveate_proto/open_inference/service.proto", tmp_path / "service.binpb"
    assert protoc.main(["protoc", f"-I{PROTOS}", f"--descriptor_set_out={out}", str(source)]) == 0
    assert out.read_bytes() == source.with_suffix(".binpb").read_bytes(), "make protos"


def test_the_open_inference_protocol_is_tritonclients_on_the_wire():
    def shape(field):
        kind = field.message_type or field.enum_type
        return field.number, field.type, field.is_repeated, kind and kind.full_name

    def compare(ours):
        theirs = pool.FindMessageTypeByName(ours.full_name).fields_by_name
        assert {f.name: shape(f) for f in ours.fields} == {
            f.name: shape(theirs[f.name]) for f in ours.fields
        }
        return 1 + sum(map(compare, ours.nested_types))

    pool, file = service_pb2.DESCRIPTOR.pool, SERVICE.file
    assert sum(map(compare, file.message_types_by_name.values())) > 20
    for value in file.enum_types_by_name["DataType"].values:
        assert model_config_pb2.DataType.Value(value.name) == value.number
