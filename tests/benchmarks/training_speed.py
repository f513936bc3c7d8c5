"""Pairs a second of Foveate's trainer, beside a plain loop over a same-sized nn.Transformer."""

import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import torch
from torch import nn

from foveate_export.data.batches import Examples
from foveate_export.data.corpus import read_corpus
from foveate_export.inspection.measures import summed_loss
from foveate_export.training.recipe_files import load_recipe
from foveate_export.training.run import Run
from foveate_export.training.team import Team
from foveate_export.training.trainer import Trainer
from foveate_export.training.translation import TranslationTask, new_model
from tests.benchmarks.common import describe_machine

CPU = torch.device("cpu")
STEPS = 16


def foveate_step(recipe, model, examples, folder):
    task = TranslationTask(examples, examples, recipe.training, CPU)
    trainer = Trainer(model.network, task, recipe.training, Run(folder), Team(CPU))
    return lambda indices: trainer._take_step(indices, late=False)


def torch_step(recipe, model, examples):
    """With dropout only where Foveate has it, so that both do the same work."""
    sizes = recipe.model
    embedding = nn.Embedding(model.network.output.out_features, sizes.width)
    nn.init.normal_(embedding.weight, std=sizes.width**-0.5)
    network = nn.Transformer(
        *(sizes.width, sizes.heads, sizes.layers, sizes.decoder_layers, sizes.feed_forward_width),
        dropout=sizes.dropout,
        batch_first=True,
        norm_first=True,
    )
    for layer in (*network.encoder.layers, *network.decoder.layers):
        layer.dropout = nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
    parameters = [embedding.weight, *network.parameters()]
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True)

    def embed(tokens):
        positions = model.network.encoder.positions.table[: tokens.shape[1]]
        return nn.functional.dropout(
            embedding(tokens) * sizes.width**0.5 + positions, sizes.dropout
        )

    def step(indices):
        batch = examples.batch(indices, CPU)
        padding = torch.arange(batch.source.shape[1]) >= batch.source_lengths[:, None]
        decoded = network(
            embed(batch.source),
            embed(batch.target),
            tgt_mask=network.generate_square_subsequent_mask(batch.target.shape[1]),
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
            tgt_is_causal=True,
        )
        optimizer.zero_grad()
        (summed_loss(decoded @ embedding.weight.T, batch, 0.1) / batch.labels.numel()).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()

    return step


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/multi30k"))
    pairs = read_corpus(parser.parse_args().data, "en", "de", 1000).train
    torch.set_flush_denormal(True)
    muon = load_recipe("transformer-multi30k")
    adamw = load_recipe("transformer-multi30k", ["training.optimizer=adamw"])
    model = new_model(muon, pairs, "benchmark")
    examples = Examples(pairs, model)
    warm_up, *batches = examples.batches(muon.training.batch_tokens)[: STEPS + 1]
    with tempfile.TemporaryDirectory() as folder:
        steps = {
            "torch.nn.Transformer, AdamW": torch_step(adamw, model, examples),
            "Foveate, AdamW": foveate_step(adamw, model, examples, Path(folder)),
            "Foveate, Muon": foveate_step(muon, model, examples, Path(folder)),
        }
    seconds = dict.fromkeys(steps, 0.0)
    for indices in (warm_up, *batches):
        for name, step in steps.items():
            started = time.perf_counter()
            step(indices)
            seconds[name] += (time.perf_counter() - started) * (indices is not warm_up)

    print(describe_machine("torch"))
    print("| Loop | Pairs/s | Ratio |\n| --- | --- | --- |")
    baseline = next(iter(seconds.values()))
    for name, spent in seconds.items():
        print(f"| {name} | {sum(map(len, batches)) / spent:.0f} | {baseline / spent:.2f} |")


if __name__ == "__main__":
    main()
