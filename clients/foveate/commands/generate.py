"""Generate images, as PNG files or as one grid."""

import re
import secrets
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from foveate.client import Client
from foveate.commands import add_connection_flags, connection, positive
from foveate.inputs import read_vectors
from foveate.results import GeneratedImage

MOST_IN_A_GRID = 10_000


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="NAME", help="see `foveate models`")
    add_connection_flags(parser)
    parser.add_argument("--seed", type=int, help="default: a random one, which is printed")
    parser.add_argument("--count", type=int, metavar="N", help="default: 1")
    parser.add_argument("--start", type=int, default=0, metavar="I", help="first image's number")
    parser.add_argument(
        "--class", "--label", dest="label", metavar="NAME", help="or a number (default: at random)"
    )
    parser.add_argument(
        "--truncation", type=float, metavar="X", help="lower is more typical and less varied; try 1"
    )
    parser.add_argument(
        "--latents", type=Path, metavar="FILE", help="a vector a line, instead of the seed's"
    )
    parser.add_argument(
        "--interpolate", type=int, default=0, metavar="N", help="frames between each two images"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("generated"),
        metavar="PATH",
        help="a folder for the files, or NAME.png for a grid (default: %(default)s)",
    )
    parser.add_argument("--columns", type=positive, metavar="N", help="of the grid")


def run(args: Namespace) -> None:
    to_grid = args.out.suffix.lower() == ".png"
    if args.columns and not to_grid:
        raise ValueError("--columns is for a grid; give --out NAME.png")
    latents = read_vectors(args.latents) if args.latents else []
    count = args.count or len(latents) or 1
    if to_grid and (frames := count + (count - 1) * args.interpolate) > MOST_IN_A_GRID:
        raise ValueError(f"a grid holds from 1 to {MOST_IN_A_GRID} images, not {frames}")
    seed = secrets.randbelow(2**31) if args.seed is None else args.seed
    with Client(**connection(args)) as client:
        images = client.generate_stream(
            model=args.model,
            seed=seed,
            count=args.count,
            start=args.start,
            label=args.label,
            truncation=args.truncation,
            latents=latents,
            interpolate=args.interpolate,
        )
        if to_grid:
            saved = save_grid([each.png for each in images], args.out, args.columns)
        else:
            saved = _save_files(images, args.out, seed, args.start)
    print(f"Saved {saved} image{'s' * (saved != 1)} of seed {seed} in {args.out}")


def save_grid(images: list[bytes], path: Path, columns: int | None = None) -> int:
    from foveate.grid import as_grid  # Pillow would slow the start of every command

    path.parent.mkdir(parents=True, exist_ok=True)
    as_grid(images, columns).save(path, "PNG")
    return len(images)


def _save_files(images: Iterable[GeneratedImage], folder: Path, seed: int, start: int) -> int:
    saved = 0
    for saved, image in enumerate(images, 1):
        folder.mkdir(parents=True, exist_ok=True)
        label = "-".join(re.findall(r"\w+", image.label))[:50]  # it may hold a path's separators
        name = f"{seed}-{start + saved - 1:05}-{label}".removesuffix("-")
        (folder / f"{name}.png").write_bytes(image.png)
    return saved
