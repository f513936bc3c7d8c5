import json
import signal
import threading

import pytest
from grpc import StatusCode
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate import Client, FoveateError
from foveate.cli import main
from foveate.launch import launch_server
from foveate.load.measures import CLOSE_ENOUGH, highest_rate
from tests.helpers import metric, run_foveate, wait_until


@pytest.fixture
def load(server, tmp_path):
    def run(*flags, address=server.address):
        """Its exit status, and its report."""
        status, report = 0, tmp_path / "load.json"
        try:
            main(
                [
                    "load",
                    f"--server={address}",
                    "--warmup=0.2",
                    f"--json={report}",
                    *map(str, flags),
                ]
            )
        except SystemExit as end:
            status = end.code
        return status, json.loads(report.read_text()) if report.exists() else None

    return run


@pytest.mark.parametrize("model", ["tiny", "sentiment", "cifar10", "sagan"])
def test_each_kind_of_model_takes_a_closed_loop(load, server, model):
    before = metric(server.metrics_url, "foveate_requests_total", model=model, code="OK")
    status, report = load(f"--model={model}", "--seconds=1", "--concurrency=2", "--batch=2")
    [run] = report["runs"]
    assert (status, run["errors"], run["items_per_second"]) == (0, {}, 2 * run["calls_per_second"])
    assert 0 < run["p50_ms"] <= run["p99_ms"] <= run["max_ms"]
    assert (
        metric(server.metrics_url, "foveate_requests_total", model=model, code="OK")
        > before + run["calls"]
    )


def test_errors_are_counted_by_code_and_fail_the_threshold(load, tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "images/a.png")
    (tmp_path / "images/b.png").write_text("not an image")
    flags = "--model=cifar10", "--seconds=1", "--rate=60", "--file", tmp_path / "images"
    status, report = load(*flags, "--plot", tmp_path / "plot.png")
    [run] = report["runs"]
    assert (status, list(run["errors"])) == (3, ["INVALID_ARGUMENT"])
    assert run["error_rate"] == pytest.approx(0.5, abs=0.03)
    assert Image.open(tmp_path / "plot.png").width > 500
    assert load(*flags, "--max-error-rate=0.6")[0] == 0
    assert load(*flags, "--max-error-rate=0.6", "--max-p99=0.001")[0] == 3


def test_an_open_loop_shows_a_freeze_that_a_closed_loop_hides(load, sagan_bundle):
    def p99(*mode):
        with launch_server(sagan_bundle) as server:

            def freeze():
                wait_until(
                    lambda: metric(server.metrics_url, "foveate_generated_images_total") > 30
                )
                server.process.send_signal(signal.SIGSTOP)
                threading.Timer(2, server.process.send_signal, [signal.SIGCONT]).start()

            threading.Thread(target=freeze).start()
            _, report = load(
                "--model=sagan", "--seconds=5", "--warmup=0", *mode, address=server.address
            )
        return report["runs"][0]["p99_ms"]

    assert p99("--rate=50") > 1500 > p99("--concurrency=1")


def test_several_processes_share_the_rate(server, tmp_path):
    flags = "--model=sagan", "--rate=100", "--seconds=2", "--warmup=0", "--processes=2"
    done = run_foveate("load", f"--server={server.address}", *flags, "--json", tmp_path / "a.json")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "a.json").read_text())["runs"][0]["calls"] == pytest.approx(
        200, abs=45
    )


def test_a_search_that_finds_no_rate_fails(load):
    status, report = load(
        "--model=sagan", "--search", "--max-p99=0.001", "--seconds=0.2", "--warmup=0"
    )
    assert (status, report["highest_rate"], report["missed"]) == (
        3,
        None,
        ["no rate met the target"],
    )


@given(st.floats(1, 5000))
def test_the_search_closes_in_on_the_limit(limit):
    assert limit / CLOSE_ENOUGH <= highest_rate(lambda rate: rate <= limit, 10) <= limit


def test_a_mistake_is_named_before_any_load(load):
    assert "the server has" in load("--model=missing")[0]
    assert "from 1 to 16" in load("--model=tiny", "--option=beam_size=99")[0]


def test_a_client_retries_overload_and_not_what_can_never_fit(sagan_bundle):
    with launch_server(sagan_bundle, "--max-work=1") as server, Client(server.address) as client:

        def count(code):
            return metric(server.metrics_url, "foveate_requests_total", code=code)

        with pytest.raises(FoveateError, match="INVALID_ARGUMENT: count"):
            client.generate(model="sagan", count=10**6)
        with pytest.raises(FoveateError, match="INVALID_ARGUMENT: the request has"):
            client.classify(bytes(2**26), model="sagan")
        hog = client.generate_stream(model="sagan", count=100_000)
        next(hog)
        with pytest.raises(FoveateError) as caught:
            client.generate(model="sagan")
        assert caught.value.code is StatusCode.RESOURCE_EXHAUSTED
        wait_until(lambda: (count("INVALID_ARGUMENT"), count("RESOURCE_EXHAUSTED")) == (1, 4))
        threading.Timer(0.15, hog.close).start()
        assert client.generate(model="sagan").images
