"""Every feature through every interface, on a usual input and on one of ten times its size."""

import asyncio
import io
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np
import tritonclient.grpc as triton
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from PIL import Image

from foveate import AsyncClient, Client
from foveate.commands.demo import PICTURE, SOURCES, build_missing
from foveate.launch import FOVEATE, launch_server
from foveate_runtime import ClassifyOptions, GenerateOptions, TranslateOptions, load_model
from tests.benchmarks import common
from tests.benchmarks.plain_loops import resident_mb

INTERFACES = ("In-process", "Client", "AsyncClient", "Stream", "Open Inference", "Command")
GLOSSARY = {"police": "Polizei", "road": "Straße", "people": "Leute", "town": "Gemeinde"}
TINY = Path("tests/formats/2/text/bundle")
LEAST_SECONDS, LEAST_ROUNDS = 2, 3


class Case(NamedTuple):
    title: str
    model: str
    content: str | bytes | None
    options: dict

    @property
    def verb(self):
        return {"en-de": "translate", "sagan": "generate"}.get(self.model, "classify")


def photograph(side):
    file, noise = io.BytesIO(), np.random.default_rng(0).integers(-8, 8, (side, side, 1))
    pixels = np.asarray(Image.open(PICTURE).convert("RGB").resize((side, side))) + noise
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()


def cases(news):
    yield Case("one sentence", "en-de", news[2], {})
    for title, options in (
        ("document", {}),
        ("HTML", {"format": "html"}),
        ("glossary", {"glossary": GLOSSARY}),
        ("alignment", {"alignment": True}),
    ):
        for count in (5, 50):
            parts = news[:count]
            if title == "HTML":
                parts = ["<p><b>{}</b> {}</p>".format(*line.split(" ", 1)) for line in parts]
            yield Case(f"{title}, {count} sentences", "en-de", "\n\n".join(parts), options)
    for count in (1, 10, 100):
        yield Case(
            f"classify {count} sentence{'s' * (count > 1)}", "sentiment", " ".join(news[:count]), {}
        )
    yield Case("classify a 32-pixel PNG", "cifar10", PICTURE.read_bytes(), {})
    for pixels in (1, 10):
        yield Case(
            f"classify a {pixels}-megapixel JPEG",
            "cifar10",
            photograph(int(1000 * pixels**0.5)),
            {},
        )
    for count in (1, 64, 640):
        yield Case(f"generate {count}", "sagan", None, {"seed": 1, "count": count})


def in_process(case, model):
    if case.verb == "generate":
        return model.generate(GenerateOptions(**case.options))
    options = TranslateOptions if case.verb == "translate" else ClassifyOptions
    return getattr(model, case.verb)([case.content], options(**case.options))


def by_client(case, client, suffix=""):
    content = [] if case.content is None else [case.content]
    return getattr(client, case.verb + suffix)(*content, model=case.model, **case.options)


def by_open_inference(case, client):
    def tensor(name, value):
        bits = 32 if name == "count" else 64
        kind, array = (
            (f"INT{bits}", np.array([value], f"int{bits}"))
            if isinstance(value, int)
            else ("BYTES", np.array([value], object))
        )
        return triton.InferInput(name, [1], kind).set_data_from_numpy(array)

    if case.content is None:
        return client.infer(case.model, [tensor(*each) for each in case.options.items()])
    parameters = {k: json.dumps(v) if k == "glossary" else v for k, v in case.options.items()}
    name = "text" if isinstance(case.content, str) else "image"
    return client.infer(case.model, [tensor(name, case.content)], parameters=parameters)


def by_command(case, address, folder):
    flags = [
        f"--{name}={value}"
        for name, value in case.options.items()
        if name not in ("glossary", "alignment")
    ]
    flags += [
        f"--term={source}={target}" for source, target in case.options.get("glossary", {}).items()
    ]
    flags += ["--alignment", "--json"] * ("alignment" in case.options)
    content = f"--out={folder / 'grid.png'}" if case.content is None else case.content
    if isinstance(content, bytes):
        (content := folder / "image.png").write_bytes(case.content)
    run(case.verb, f"--server={address}", f"--model={case.model}", *flags, content)


def run(*arguments):
    subprocess.run([*FOVEATE, *arguments], check=True, capture_output=True)


def median_ms(calls):
    """By name. They take turns, but a command only as often as it must: it empties the caches."""
    taken, began, rounds = defaultdict(list), time.perf_counter(), 0
    while (rounds := rounds + 1) <= LEAST_ROUNDS or time.perf_counter() - began < LEAST_SECONDS:
        for name, call in calls.items():
            if name != "Command" or rounds <= LEAST_ROUNDS:
                started = time.perf_counter()
                call()
                taken[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(each) for name, each in taken.items()}


def features(args):
    news = common.load(args.data, "newstest2014")[0]
    with ExitStack() as stack:
        models = {
            name: stack.enter_context(load_model(build_missing(args.models, name)))
            for name in SOURCES
        }
        server = stack.enter_context(
            launch_server(args.models, "--log-level=info", log=subprocess.DEVNULL)
        )
        address, folder = server.address, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client, stock = (
            stack.enter_context(Client(address)),
            stack.enter_context(triton.InferenceServerClient(address)),
        )
        loop = stack.enter_context(asyncio.Runner()).get_loop()
        asynchronous = AsyncClient(address)
        print(
            f"| Median ms | {' | '.join(INTERFACES)} |\n" + "| --- " * (1 + len(INTERFACES)) + "|"
        )
        for case in cases(news):
            calls = {
                "In-process": lambda c=case: in_process(c, models[c.model]),
                "Client": lambda c=case: by_client(c, client),
                "AsyncClient": lambda c=case: loop.run_until_complete(by_client(c, asynchronous)),
                "Stream": lambda c=case: list(by_client(c, client, "_stream")),
                "Open Inference": lambda c=case: by_open_inference(c, stock),
                "Command": lambda c=case: by_command(c, address, folder),
            }
            if case.verb == "classify":
                del calls["Stream"]
            times = median_ms(calls)
            cells = (
                f"{times[n]:.{int(times[n] < 100)}f}" if n in times else "" for n in INTERFACES
            )
            print(f"| {case.title} | {' | '.join(cells)} |", flush=True)
        line = Case("", "en-de", "Good morning.", {})
        times = median_ms(
            {"help": lambda: run("--help"), "line": lambda: by_command(line, address, folder)}
        )
        print(
            "\nfoveate --help: {help:.0f} ms; a one-line translate: {line:.0f} ms".format(**times)
        )


def overhead(args):
    """On a model so small that little else is left."""
    with (
        load_model(TINY) as model,
        launch_server(TINY, "--log-level=info", log=subprocess.DEVNULL) as server,
        Client(server.address) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        calls = {
            "in-process": lambda: model.classify(["bas mit"]),
            "Client": lambda: client.classify("bas mit", model=TINY.name),
            "a health check, which is gRPC alone": partial(
                HealthStub(channel).Check, HealthCheckRequest()
            ),
        }
        bursts = {
            name: lambda call=call: [call() for _ in range(50)] for name, call in calls.items()
        }
        for name, taken in median_ms(bursts).items():
            print(f"A tiny call, {name}: {taken / 50:.2f} ms")


def set_up(args):
    print("\n| Model | Export, s | Start-up, s | Resident MB |\n| --- | --- | --- | --- |")
    for name, source in SOURCES.items():
        began = time.perf_counter()
        run("export", *source, f"--out={args.models / name}")
        exported = time.perf_counter()
        with launch_server(args.models / name) as server:
            ready, memory = time.perf_counter(), resident_mb(server.process.pid, "VmRSS")
        print(
            f"| {name} | {exported - began:.0f} | {ready - exported:.1f} | {memory:.0f} |",
            flush=True,
        )


def main():
    parts = {"set-up": set_up, "features": features, "overhead": overhead}
    parser = common.argument_parser(__doc__, lines=False)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    print(common.describe_machine("onnxruntime", "grpcio"))
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
