"""What a classifier attended to: words of a text, or places in an image."""

import io
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from foveate_runtime.classification import HeatMap, Span
from foveate_runtime.images import Box, read_preview
from foveate_runtime.windows import WindowCodec

OVERLAY_EDGE = 512
OVERLAY_OPACITY = 0.5

Weights = NDArray[np.float32]


def attended_words(text: str, codec: WindowCodec, windows: Sequence[Weights]) -> tuple[Span, ...]:
    """Each word in order, with the weights of its tokens added up."""
    weights = np.concatenate([_shares(codec.content(each)) for each in windows]) / len(windows)
    indent = len(text) - len(text.lstrip())
    [tokens] = codec.tokenizer.encode_batch([text.strip()], add_special_tokens=False)
    spans = []
    pieces = zip(tokens.word_ids, tokens.offsets, weights.tolist(), strict=True)
    for _, members in groupby(pieces, key=lambda piece: piece[0]):
        _, offsets, shares = zip(*members, strict=True)
        start, end = indent + offsets[0][0], indent + offsets[-1][1]
        # Byte-level vocabularies count the space before a word as part of it.
        spans.append(Span(end - len(text[start:end].lstrip()), end, sum(shares)))
    return tuple(spans)


def heat_map(content: bytes, box: Box, weights: Weights) -> HeatMap:
    weights = _shares(weights)
    preview = read_preview(content, OVERLAY_EDGE)
    left, top, right, bottom = map(round, box.of(preview))
    levels = Image.fromarray((weights / weights.max() * 255).astype(np.uint8))
    heat = Image.new("L", preview.size)
    heat.paste(levels.resize((max(1, right - left), max(1, bottom - top))), (left, top))
    colours = ImageOps.colorize(heat, black="black", mid="crimson", white="yellow")
    overlay = io.BytesIO()
    Image.blend(preview, colours, OVERLAY_OPACITY).save(overlay, "JPEG", quality=90)
    return HeatMap(tuple(map(tuple, weights.tolist())), box, overlay.getvalue())


def _shares(weights: Weights) -> Weights:
    """They add up to 1 again, without what went to markers such as [CLS]."""
    positive = weights + np.finfo(np.float32).tiny
    shares: Weights = positive / positive.sum()
    return shares
