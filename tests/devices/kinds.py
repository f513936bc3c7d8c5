"""The architectures that must run on a device."""

from foveate_export.models.layers import FeedForward

PATTERNS = ("window", "strided", "global_local", "linear")
KINDS = {
    **dict.fromkeys(["marian", "overflowing-t5", "rnn"], "translation"),
    **dict.fromkeys(["bert", "text-rnn", *PATTERNS], "text"),
    **dict.fromkeys(["vit", "cnn"], "image"),
    "sagan": "generation",
}


def of_task(*tasks):
    return [kind for kind, task in KINDS.items() if task in tasks]


def overflowing(model):
    """Its inner activations and its residual stream pass the largest fp16."""
    blocks = [each for each in model.network.modules() if isinstance(each, FeedForward)]
    for block in blocks:
        block.expand.weight.data *= 300
        block.contract.weight.data *= 10
    blocks[-1].expand.weight.data *= 1000
    return model
