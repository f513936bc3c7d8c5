"""The Classify call of a real server."""

import asyncio
import io

import pytest
from grpc import StatusCode
from PIL import Image

from foveate import AsyncClient, FoveateError
from tests.helpers import metric
from tests.pictures import colour_variants, encoded, grey_variants, phone_photo, ship


def test_texts_come_back_in_order_with_ranked_labels(client, server):
    before = metric(server.metrics_url, "foveate_classifications_total", model="sentiment")
    good, bad = client.classify(["A fine film.", "A dreadful film."], model="sentiment")
    assert [each.label for each in good.predictions] == ["POSITIVE", "NEGATIVE"]
    assert sum(each.probability for each in good.predictions) == pytest.approx(1)
    assert (bad.label, bad.windows, bad.tokens, bad.spans) == ("NEGATIVE", 1, 6, ())
    after = metric(server.metrics_url, "foveate_classifications_total", model="sentiment")
    assert after == before + 2


def test_spans_count_characters(server):
    async def call():
        async with AsyncClient(server.address) as client:
            return await client.classify(text, model="sentiment", attention=True, top_k=1)

    text = "  😀 Très   unforgettable [SEP]"
    result = asyncio.run(call())
    words = [text[each.start : each.end] for each in result.spans]
    assert words == ["😀", "Très", "unforgettable", "[", "SEP", "]"]
    assert len(result.predictions) == 1


def test_one_picture_gets_one_label_however_it_is_stored(client):
    files = colour_variants(ship()) | grey_variants(ship()) | {"phone": phone_photo()}
    assert len(files["phone"]) > 6e6
    results = client.classify(list(files.values()), model="cifar10")
    labels = {name: each.label for name, each in zip(files, results, strict=True)}
    assert labels == dict.fromkeys(files, "ship")


def test_a_heat_map_covers_the_upright_image(client):
    turned = colour_variants(ship())["JPEG, orientation 6"]
    heat_map = client.classify(turned, model="cifar10", attention=True).heat_map
    assert (len(heat_map.weights), len(heat_map.weights[0])) == (4, 4)
    assert sum(map(sum, heat_map.weights)) == pytest.approx(1)
    assert Image.open(io.BytesIO(heat_map.overlay)).size == (512, 384)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (encoded(ship(), "JPEG")[:-500], "truncated"),
        (encoded(Image.new("L", (1, 20_000))), "pixel limit"),
        ("a text", "images, not texts"),
    ],
    ids=["truncated", "thin", "text"],
)
def test_a_bad_image_is_named_and_harms_no_other_call(client, bad, message):
    with pytest.raises(FoveateError, match=message) as caught:
        client.classify([encoded(ship()), bad], model="cifar10")
    assert (caught.value.code, caught.value.index) == (StatusCode.INVALID_ARGUMENT, 1)
    assert client.classify(encoded(ship()), model="cifar10").label == "ship"


def test_a_model_takes_only_the_calls_of_its_task(client):
    with pytest.raises(FoveateError, match="INVALID_ARGUMENT: en-de is a translation model"):
        client.classify("Good.", model="en-de")
    with pytest.raises(FoveateError, match="INVALID_ARGUMENT: cifar10 is a classification model"):
        client.translate("Good.", model="cifar10")
