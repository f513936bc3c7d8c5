"""Stock tritonclient against the server, beside Foveate's own client in one process."""

import json
from queue import SimpleQueue

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from foveate.commands.demo import PICTURE


@pytest.fixture
def stock(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


def tensor(name, values, dtype=object):
    array = np.array(values, dtype)
    return triton.InferInput(
        name, array.shape, np_to_triton_dtype(array.dtype)
    ).set_data_from_numpy(array)


def test_health_and_metadata(stock):
    assert (stock.is_server_live(), stock.is_server_ready()) == (True, True)
    assert [
        stock.is_model_ready(*m) for m in (["en-de"], ["en-de", "1"], ["en-de", "2"], ["x"])
    ] == [1, 1, 0, 0]
    assert stock.get_server_metadata().name == "foveate"
    metadata, config = stock.get_model_metadata("cifar10"), stock.get_model_config("sagan").config
    assert [(t.name, t.datatype, t.shape) for t in metadata.inputs] == [("image", "BYTES", [-1])]
    assert [(t.name, t.dims, t.optional) for t in config.input][-1] == ("latents", [-1, 64], True)


def test_the_translator(stock, client):
    texts, glossary = ["Good morning.", "<p>The cart is red.</p>"], {"cart": "Korb"}
    parameters = {"format": "html", "beam_size": 2, "glossary": json.dumps(glossary)}
    result = stock.infer(
        "en-de", [tensor("text", texts)], request_id="a1", parameters=parameters, priority=1
    )
    ours = client.translate(texts, model="en-de", format="html", beam_size=2, glossary=glossary)
    assert [each.decode() for each in result.as_numpy("translation")] == [
        each.text for each in ours
    ]
    assert list(result.as_numpy("finish_reason")) == [b"end"] * 2
    assert (result.get_response().id, len(result.get_response().raw_output_contents)) == ("a1", 2)


@pytest.mark.parametrize(
    ("model", "name", "content"),
    [("sentiment", "text", "A fine film."), ("cifar10", "image", PICTURE.read_bytes())],
    ids=["text", "image"],
)
def test_the_classifiers(stock, client, model, name, content):
    result = stock.infer(model, [tensor(name, [content] * 3)], parameters={"top_k": 2})
    ours = client.classify(content, model=model, top_k=2).predictions
    assert result.as_numpy("labels").tolist() == [[each.label.encode() for each in ours]] * 3
    assert result.as_numpy("probabilities")[2] == pytest.approx([e.probability for e in ours])


def test_the_generator(stock, client):
    inputs = [
        tensor("seed", [7], np.int64),
        tensor("count", [30], np.int32),
        tensor("label", ["ship"]),
    ]
    result = stock.infer("sagan", inputs, outputs=[triton.InferRequestedOutput("images")])
    assert (
        list(result.as_numpy("images"))
        == client.generate(model="sagan", seed=7, count=30, label=8).images
    )
    assert result.as_numpy("labels") is None
    latents = np.full((2, 64), 0.5, np.float32)
    result = stock.infer("sagan", [tensor("latents", latents, np.float32)], parameters={"label": 1})
    assert (
        list(result.as_numpy("images"))
        == client.generate(model="sagan", latents=latents, label=1).images
    )


def test_typed_contents_are_read_as_kserve_sends_them(stock):
    contents = {"bytes_contents": [b"Good morning."]}
    text = {"name": "text", "datatype": "BYTES", "shape": [1, 1], "contents": contents}
    reply = stock._client_stub.ModelInfer(
        service_pb2.ModelInferRequest(model_name="en-de", inputs=[text])
    )
    assert list(triton.InferResult(reply).as_numpy("translation")) == [b"Guten Morgen."]


def test_a_stream_answers_each_request_and_outlives_a_bad_one(stock):
    replies = SimpleQueue()
    stock.start_stream(lambda result, error: replies.put(error or result))
    for number, model in enumerate(["en-de", "missing", "en-de"]):
        stock.async_stream_infer(model, [tensor("text", ["Good morning."])], request_id=str(number))
    error, *results = (replies.get(timeout=60) for _ in range(3))
    stock.stop_stream()
    assert "NOT_FOUND: no model is named 'missing'" in str(error)
    assert sorted(each.get_response().id for each in results) == ["0", "2"]
    assert [each.as_numpy("translation")[0] for each in results] == [b"Guten Morgen."] * 2


@pytest.mark.parametrize(
    ("model", "inputs", "parameters", "message"),
    [
        ("en-de", [], {}, "text is missing"),
        ("en-de", [tensor("words", ["a"])], {}, r"the inputs are text \(BYTES\)"),
        ("en-de", [tensor("text", [b"\xff"])], {}, "an input is wrong"),
        ("en-de", [tensor("text", ["a"]).set_shape([2])], {}, "does not match its shape"),
        ("en-de", [tensor("text", ["a"])], {"beam": 2}, 'no "beam" field'),
        ("en-de", [tensor("text", ["a"])], {"beam_size": 99}, "from 1 to 16"),
        ("sagan", [tensor("seed", [1, 2], np.int64)], {}, "an input is wrong"),
        ("sagan", [], {"count": 5000}, "from 1 to 1024"),
    ],
)
def test_a_bad_request_is_named(stock, model, inputs, parameters, message):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{message}"):
        stock.infer(model, inputs, parameters=parameters)
