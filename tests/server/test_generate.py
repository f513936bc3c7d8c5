"""The Generate call, through both clients and the command."""

import asyncio
import io

import numpy as np
import pytest
from grpc import StatusCode
from PIL import Image

from foveate import AsyncClient, Client, FoveateError
from foveate.cli import main
from foveate.launch import launch_server
from tests.helpers import metric, wait_until


def made(server):
    return metric(server.metrics_url, "foveate_generated_images_total", model="sagan")


def test_images_are_the_same_after_a_restart_with_other_settings(client, sagan_bundle):
    result = client.generate(model="sagan", seed=7, count=40)
    assert [Image.open(io.BytesIO(png)).size for png in result.images] == [(32, 32)] * 40
    with (
        launch_server(sagan_bundle, "--workers=1", "--batch-tokens=100") as restarted,
        Client(restarted.address) as other,
    ):
        assert other.generate(model="sagan", seed=7, count=40) == result
        assert other.generate(model="sagan", seed=7, start=39).images == result.images[39:]


def test_without_a_seed_the_reply_names_the_one_that_was_drawn(client):
    first, second = (client.generate(model="sagan", label=3) for _ in range(2))
    assert (first.labels, first.images != second.images) == (["cat"], True)
    assert client.generate(model="sagan", label="Cat", seed=first.seed) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "unicorn"}, "from 0 to 9 or one of airplane, .*truck; not 'unicorn'"),
        ({"label": 10}, "from 0 to 9"),
        ({"label": -1}, "from 0 to 9"),
        ({"count": 0}, "count must be from 1 to 100000"),
        ({"count": 100_001}, "count must be from 1 to 100000"),
        ({"seed": -1}, "seed must be from 0 to"),
        ({"truncation": float("nan")}, "truncation must be from 0 to 10"),
        ({"latents": np.zeros((2, 63))}, "must have 64 values, not 63"),
        ({"latents": [[0] * 64, [float("inf")] * 64]}, r"from -10 to 10 \(at index 1"),
        ({"latents": [[0] * 64], "count": 2}, "count must be 1 or unset"),
        ({"interpolate": 3}, "count must be from 2"),
        ({"interpolate": 10**5, "count": 2}, "interpolate must be from 0 to 99998"),
        ({"model": "cifar10"}, "is a classification model"),
    ],
)
def test_a_bad_request_is_told_what_is_allowed(client, options, message):
    with pytest.raises(FoveateError, match=message) as caught:
        client.generate(**{"model": "sagan"} | options)
    assert caught.value.code == StatusCode.INVALID_ARGUMENT


def test_a_large_reply_streams_holds_no_one_up_and_stops_when_closed(server, client):
    def cancelled():
        labels = {"method": "Generate", "code": "CANCELLED"}
        return metric(server.metrics_url, "foveate_requests_total", **labels)

    before, calls = made(server), cancelled()
    stream = client.generate_stream(model="sagan", seed=5, count=100_000)
    assert next(stream).png == client.generate(model="sagan", seed=5).images[0]
    stream.close()
    wait_until(lambda: cancelled() == calls + 1)
    assert made(server) - before < 50_000
    assert metric(server.metrics_url, "foveate_queue_length", model="sagan") == 0


def test_the_async_client_gives_the_same(server, client):
    async def scenario():
        async with AsyncClient(server.address) as other:
            return await other.generate(model="sagan", seed=1, count=30, truncation=1)

    assert asyncio.run(scenario()) == client.generate(model="sagan", seed=1, count=30, truncation=1)


@pytest.fixture
def command(server):
    connection = "--model=sagan", f"--server={server.address}"
    return lambda *flags: main(["generate", *connection, *map(str, flags)])


def test_the_command_saves_files_or_a_grid(command, client, tmp_path):
    images = client.generate(model="sagan", seed=7, count=5, label="frog").images
    command("--seed=7", "--count=5", "--class=frog", "--out", tmp_path / "frogs")
    assert [(tmp_path / f"frogs/7-0000{i}-frog.png").read_bytes() for i in range(5)] == images
    command("--seed=7", "--count=5", "--class=frog", "--out", tmp_path / "grid.PNG")
    grid = Image.open(tmp_path / "grid.PNG")
    assert grid.size == (96, 64)
    assert grid.crop((32, 32, 64, 64)).tobytes() == Image.open(io.BytesIO(images[4])).tobytes()


@pytest.mark.parametrize("row", ["{}", "[{}],"])
@pytest.mark.parametrize("separator", [" ", ", ", ";", "\t"])
def test_the_command_reads_latents_as_they_are_saved(command, client, tmp_path, row, separator):
    latents = np.random.default_rng(0).normal(size=(2, 64)).tolist()
    text = "\r\n\r\n".join(row.format(separator.join(map(str, each))) for each in latents)
    (tmp_path / "latents.csv").write_text(f"Latents for run 7\n{text}", "utf-8-sig")
    command("--latents", tmp_path / "latents.csv", "--class=1", "--out", tmp_path)
    saved = [path.read_bytes() for path in sorted(tmp_path.glob("*.png"))]
    assert saved == client.generate(model="sagan", latents=latents, label=1).images
