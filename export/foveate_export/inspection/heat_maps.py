"""A sentence's attention as a picture, with a panel for each layer and head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from noto_cjk_sans_jp_regular import FONT_PATH
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream
from torch import Tensor

from foveate_export.inspection.recording import Place, recording
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.documents.sentence import ample_length

MAX_TOKENS = 128  # more labels than this cannot be read
INCHES_PER_TOKEN = 0.17
MAX_PIXELS = 6000  # along a side


@dataclass(frozen=True)
class AttentionMap:
    weights: Tensor  # [layers, heads, queries, keys]
    queries: list[str]
    keys: list[str]
    translation: str


@torch.no_grad()
def attention_map(model: TranslationModel, text: str, place: Place = "cross") -> AttentionMap:
    """Translate greedily. A decoder's row is labelled with the token that it produced."""
    codec, network = model.codec, model.network
    max_source, max_target = (min(limit, MAX_TOKENS) for limit in network.config.max_lengths)
    [source] = codec.encode([text])
    if not 0 < len(source) <= max_source:
        raise ValueError(f"the text must have from 1 to {max_source} tokens, not {len(source)}")
    inputs = torch.tensor([source]), torch.tensor([len(source)])
    target = [model.start_token]
    for _ in range(min(max_target, ample_length(len(source)))):
        target.append(int(network(*inputs, torch.tensor([target]))[0, -1].argmax()))
        if target[-1] == model.end_token:
            break
    with recording(network, place) as layers:
        network(*inputs, torch.tensor([target[:-1]]))
    if not layers:
        raise ValueError(f"this model has no {place} attention to draw")
    read, written = _labels(codec.source, source), _labels(codec.target, target)
    return AttentionMap(
        torch.cat(layers),
        queries=read if place == "encoder" else written[1:],
        keys=written[:-1] if place == "decoder" else read,
        translation=codec.decode(target[1:]),
    )


def draw_heat_maps(attention: AttentionMap, path: Path) -> None:
    layers, heads, queries, keys = attention.weights.shape
    size = (
        heads * keys * INCHES_PER_TOKEN + 2.5,
        layers * (queries * INCHES_PER_TOKEN + 0.3) + 1.5,
    )
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(layers, heads, squeeze=False)
    # Noto's Japanese face has the Chinese and Korean characters too.
    fontManager.addfont(str(FONT_PATH))
    families = ["DejaVu Sans", FontProperties(fname=str(FONT_PATH)).get_name()]
    style = {"fontfamily": families, "fontsize": 9, "parse_math": False}
    for layer in range(layers):
        for head in range(heads):
            panel = panels[layer, head]
            weights = attention.weights[layer, head].numpy()
            image = panel.imshow(weights, vmin=0, vmax=1, aspect="auto")
            panel.set_title(f"layer {layer + 1}, head {head + 1}", fontsize=9)
            below = attention.keys if layer == layers - 1 else []
            beside = attention.queries if head == 0 else []
            panel.set_xticks(range(len(below)), below, rotation=90, **style)
            panel.set_yticks(range(len(beside)), beside, **style)
    figure.colorbar(image, ax=panels, label="weight", aspect=40)
    figure.savefig(path, dpi=min(110, MAX_PIXELS / max(size)))


def _labels(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[str]:
    """A character that is spelt in several byte tokens labels the last of them."""
    stream = DecodeStream(skip_special_tokens=False)
    return [(stream.step(tokenizer, token) or "…").strip() or "␣" for token in tokens]
