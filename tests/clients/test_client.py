import asyncio
import dataclasses
import pickle

import pytest
from grpc import StatusCode

from foveate import AsyncClient, Client, FinishReason, FoveateError
from foveate_runtime import TranslateOptions, Translator
from tests.checkpoints import sentences

LINES = sentences("en")


def untimed(translation):
    fields = dataclasses.asdict(translation)
    return {name: value for name, value in fields.items() if not name.endswith("_seconds")}


def test_one_text_gives_one_translation(client):
    result = client.translate("Good morning.", model="en-de", beam_size=1)
    assert (result.text, result.finish_reason) == ("Guten Morgen.", FinishReason.END)
    assert result.score is None
    assert 0 <= result.queue_seconds < result.first_token_seconds < result.total_seconds


@pytest.mark.parametrize(
    "options",
    [{}, {"scores": True, "max_tokens": 4}, {"beam_size": 3, "n_best": 2, "length_penalty": 0}],
)
def test_a_list_gives_what_the_runtime_gives(client, tiny_bundle, options):
    texts = ["", *LINES]
    with Translator(tiny_bundle) as translator:
        expected = translator.translate(texts, TranslateOptions(**options))
    results = client.translate(texts, model="tiny", **options)
    assert list(map(untimed, results)) == list(map(untimed, expected))


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_stream_comes_in_pieces(client, beam_size):
    *pieces, last = client.translate_stream(LINES[-1], model="en-de", beam_size=beam_size)
    whole = client.translate(LINES[-1], model="en-de", beam_size=beam_size)
    assert len(pieces) > 2
    assert "".join(piece.text for piece in pieces) == last.translation.text == whole.text


def test_models_are_listed(client):
    images, model, sagan, texts, other = client.list_models()
    assert (sagan.image_size, sagan.latent_size, sagan.labels) == (32, 64, images.labels)
    assert (model.name, other.name) == ("en-de", "tiny")
    assert (images.task, images.input, len(images.labels)) == ("classification", "image", 10)
    assert (texts.input, texts.labels) == ("text", ("NEGATIVE", "POSITIVE"))
    assert (model.task, model.origin) == ("translation", "google-t5/t5-small")
    assert (model.device, model.precision, model.max_source_tokens) == ("cpu", "int8", 512)


def test_the_async_client_gives_the_same(server, client):
    async def scenario():
        async with AsyncClient(server.address) as other:
            assert await other.list_models() == client.list_models()
            with pytest.raises(FoveateError) as caught:
                await other.translate(["fine", "a" * 2_000_001], model="tiny")
            assert (caught.value.code, caught.value.index) == (StatusCode.INVALID_ARGUMENT, 1)
            pieces = [piece.text async for piece in other.translate_stream(LINES[0], model="tiny")]
            results = await asyncio.gather(*(other.translate(x, model="tiny") for x in LINES))
            return "".join(pieces), results

    streamed, results = asyncio.run(scenario())
    assert list(map(untimed, results)) == list(map(untimed, client.translate(LINES, model="tiny")))
    assert streamed == results[0].text


def test_an_absent_server_is_unavailable(tmp_path):
    with Client(f"unix:{tmp_path}/none") as client, pytest.raises(FoveateError) as caught:
        client.list_models()
    assert pickle.loads(pickle.dumps(caught.value)).code is StatusCode.UNAVAILABLE
