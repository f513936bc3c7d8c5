"""Foveate through gRPC against other translators, each at its best setting.

Each workload's rows are kept under build/. Once all are there, the performance page is rewritten.
"""

import json
import subprocess
from pathlib import Path

from foveate.commands.demo import build_missing
from foveate.launch import FOVEATE
from tests.benchmarks import common
from tests.benchmarks.translation import page, workloads
from tests.benchmarks.translation.weights import BUILD

FLAN = "google/flan-t5-base"
WORKLOADS = {
    "greedy": lambda args: workloads.greedy(t5_small(args)),
    "beam": lambda args: workloads.beam(t5_small(args)),
    "one-caller": lambda args: workloads.one_caller(t5_small(args)),
    "poisson": lambda args: workloads.random_arrivals(t5_small(args)),
    "frameworks": lambda args: workloads.frameworks(t5_small(args)),
    "multi30k": lambda args: workloads.greedy(multi30k(args), 1000, sizes=(16, 32, 64, 128)),
    "flan": lambda args: workloads.greedy(flan(args), 96, lines=400, sizes=(8, 16, 32)),
}


def lines(folder, tuning, test):
    return common.load(folder, tuning)[0], list(zip(*common.load(folder, test), strict=True))


def t5_small(args):
    bundle, data = (
        build_missing(args.models, "en-de"),
        lines(args.data, "newstest2013", "newstest2014"),
    )
    return workloads.Subject("t5-small", common.CHECKPOINT, common.PROMPT, bundle, *data)


def flan(args):
    bundle = BUILD / "flan-t5-base"
    if not bundle.exists():
        direction = "--source=en", "--target=de", f"--prompt={common.PROMPT}"
        subprocess.run(
            [*FOVEATE, "export", FLAN, *direction, "--no-fp16", f"--out={bundle}"], check=True
        )
    return t5_small(args)._replace(name=bundle.name, checkpoint=FLAN, bundle=bundle)


def multi30k(args):
    run, bundle = args.multi30k_run, BUILD / "multi30k"
    if not (run / "model.json").exists():
        recipe = "transformer-multi30k", f"--data={args.multi30k}", f"--out={run}"
        subprocess.run([*FOVEATE, "train", *recipe], check=True)
    subprocess.run([*FOVEATE, "export", run, "--no-fp16", f"--out={bundle}"], check=True)
    data = lines(args.multi30k, "val", "test2016")
    return workloads.Subject("Multi30k Transformer", str(run), "", bundle, *data)


def main():
    parser = common.argument_parser(__doc__, lines=False)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument(
        "--multi30k", type=Path, default=Path("../shared/data/multi30k"), help="its data"
    )
    parser.add_argument(
        "--multi30k-run", type=Path, default=Path("runs/multi30k"), help="trained if missing"
    )
    args = parser.parse_args()
    print(common.describe_machine("onnxruntime", "ctranslate2", "transformers"))
    files = {name: BUILD / f"bench/{name}.json" for name in WORKLOADS}
    (BUILD / "bench").mkdir(parents=True, exist_ok=True)
    for name in args.only:
        rows = WORKLOADS[name](args)
        files[name].write_text(json.dumps(rows))
        print(page.table(rows), flush=True)
    if all(map(Path.exists, files.values())):
        page.write(
            [page.Row(*row) for file in files.values() for row in json.loads(file.read_text())]
        )
        print(f"Wrote {page.PAGE} and its plot.")


if __name__ == "__main__":
    main()
