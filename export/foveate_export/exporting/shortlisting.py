"""A step graph that gives the logits of its likeliest tokens, and of those that it is asked for.

On a GPU that keeps the rest off the bus. On a CPU it saves most of the output layer: a product of
low rank picks the tokens, and only they are scored in full.
"""

from typing import NamedTuple, cast

import numpy as np
import onnx_ir as ir

from foveate_export.exporting.quantize import SIGNED_ZERO, Quantizing, byte_steps, standardize
from foveate_export.exporting.rewriting import Edit, linear_weights, named, source, typed
from foveate_runtime.decoding.prediction import Floats

SHORTLIST = 48
GROUP = 8  # tokens that compete as one at first, which makes the choice far quicker
SMALLEST_LAYER = 2**22  # weights; below this, choosing costs as much as it saves
RANK_SHARES = (3 / 8, 1 / 2)  # of the layer's width, to be tried in turn
LEAST_RECALL = 0.997
COMMONEST = 100  # tokens, which count about equally in the fit
SHRINKAGE = 0.1  # of the covariance towards its diagonal, because the sample is small


class Estimator(NamedTuple):
    """states @ down @ up orders the tokens much as their logits do."""

    down: Floats
    up: Floats


def shortlist_exactly(step: ir.Model) -> None:
    logits = named(step.graph.outputs, "logits")
    vocabulary = cast(list[int], logits.shape)[1]
    edit, size = Edit(step.graph, "shortlist"), min(SHORTLIST, vocabulary)
    scores = edit.apply("LogSoftmax", logits)
    # What TopK makes of a NaN is not specified.
    scores = edit.apply("Where", edit.apply("IsNaN", scores), np.float32(-np.inf), scores)
    values, tokens = edit.top(scores, size, ordered=True)
    asked = edit.apply("GatherElements", scores, _asked(step.graph), axis=1)
    _finish(edit, tokens, size, "log_probabilities", edit.apply("Concat", values, asked, axis=1))


def shortlist_by_estimate(step: ir.Model, states: Floats) -> None:
    """`states` are a sample of the output layer's inputs. A layer that would not gain is left."""
    layer = named(step.graph.outputs, "logits").producer()
    assert layer
    if (given := linear_weights(layer)) is None or given.size < SMALLEST_LAYER:
        return
    weights, gains = standardize(given)
    bias = next(
        (each.const_value.numpy() for each in layer.inputs[2:] if each and each.const_value), None
    )
    if not (estimator := fit_estimator(weights, 0 if bias is None else bias, states * gains)):
        return
    edit, padding = Quantizing(step.graph, "shortlist", {}), -weights.shape[1] % GROUP
    if padding or bias is not None:
        bias = np.zeros(weights.shape[1], np.float32) if bias is None else bias
        bias = np.pad(bias, (0, padding), constant_values=-np.inf)
    weights, up = (np.pad(each, ((0, 0), (0, padding))) for each in (weights, estimator.up))

    levels = edit.levels(edit.apply("Mul", source(layer), gains), ["rows"])
    reduced = edit.levels(edit.product(levels, estimator.down), ["rows"])
    estimates = edit.product(reduced, up)  # without a bias, a row's scale changes no order
    if bias is not None:
        estimates = edit.apply("Mul", estimates, edit.apply("Mul", reduced.steps, levels.steps))
        estimates = edit.apply("Add", estimates, bias)
    shortlist = _likeliest(edit, estimates, weights.shape[1])

    tokens = edit.apply("Concat", shortlist, _asked(step.graph), axis=1)
    scales = byte_steps(np.abs(weights).max(axis=0))
    table = (np.rint(weights / scales).T + SIGNED_ZERO).astype(np.uint8, order="C")
    operands = edit.apply("Gather", table, tokens), edit.apply("Unsqueeze", levels.bytes, [2])
    products = edit.apply("MatMulInteger", *operands, SIGNED_ZERO, SIGNED_ZERO)  # never saturates
    logits = edit.apply("Cast", edit.apply("Squeeze", products, [2]), to=ir.DataType.FLOAT)
    logits = edit.apply(
        "Mul", edit.apply("Mul", logits, edit.apply("Gather", scales, tokens)), levels.steps
    )
    if bias is not None:
        logits = edit.apply("Add", logits, edit.apply("Gather", bias, tokens))
    _finish(edit, shortlist, SHORTLIST, "logits", logits)


def fit_estimator(weights: Floats, bias: Floats | float, states: Floats) -> Estimator | None:
    """The lowest rank whose shortlists hold the likeliest token of states that it has not seen."""
    if len(states) < len(weights):  # the model ends its texts at once, as an untrained one may
        return None
    unseen = states[::4]
    best = (unseen @ weights + bias).argmax(axis=1)
    down, up = _factorize(weights, np.delete(states, np.s_[::4], axis=0))
    for rank in (int(share * len(weights)) for share in RANK_SHARES):
        estimates = unseen @ down[:, :rank] @ up[:rank] + bias
        ahead = (estimates > estimates[np.arange(len(best)), best, None]).sum(axis=1)
        if np.mean(ahead < SHORTLIST) >= LEAST_RECALL:
            return Estimator(down[:, :rank], up[:rank])
    return None


def _factorize(weights: Floats, states: Floats) -> Estimator:
    """Of full rank, with the directions that move the logits most coming first."""
    covariance, mean = np.cov(states.T), states.mean(axis=0)
    covariance += SHRINKAGE * (
        np.diag(covariance.diagonal() + 1e-6 * covariance.max()) - covariance
    )
    root = np.linalg.cholesky(covariance + np.outer(mean, mean))
    whitened = root.T.astype(np.float32) @ weights
    # An error matters most in the tokens that are often likely.
    commonness = 1 / np.sqrt(np.argsort(np.argsort(-mean @ weights)) + COMMONEST, dtype=np.float32)
    weighted = whitened * (commonness / commonness.mean())
    energies, directions = np.linalg.eigh((weighted @ weighted.T).astype(np.float64))
    # Both factors are rounded to bytes, so they share each direction's size.
    directions, sizes = directions[:, ::-1], np.abs(energies[::-1]) ** 0.25 + 1e-12
    down = np.linalg.solve(root.T, directions) * sizes
    return Estimator(down.astype(np.float32), (directions / sizes).T.astype(np.float32) @ whitened)


def _likeliest(edit: Edit, estimates: ir.Value, vocabulary: int) -> ir.Value:
    """The best tokens all lie in the groups that have the best members."""
    groups = vocabulary // GROUP
    peaks = edit.apply(
        "ReduceMax", edit.apply("Reshape", estimates, [0, GROUP, groups]), [1], keepdims=0
    )
    _, chosen = edit.top(peaks, SHORTLIST)
    members = edit.apply(
        "Add", edit.apply("Unsqueeze", chosen, [1]), groups * np.arange(GROUP)[:, None]
    )
    members = edit.apply("Flatten", members)
    _, places = edit.top(
        edit.apply("GatherElements", estimates, members, axis=1), SHORTLIST, ordered=True
    )
    return edit.apply("GatherElements", members, places, axis=1)


def _asked(graph: ir.Graph) -> ir.Value:
    graph.inputs.append(ir.val("asked", ir.DataType.INT64, ["rows", "asked"]))
    return graph.inputs[-1]


def _finish(edit: Edit, shortlist: ir.Value, size: int, name: str, scores: ir.Value) -> None:
    outputs = {
        "shortlist": typed(shortlist, ir.DataType.INT64, ir.Shape(["rows", size])),
        name: typed(scores, ir.DataType.FLOAT, ir.Shape(["rows", None])),
    }
    edit.replace_output(named(edit.graph.outputs, "logits"), outputs)
