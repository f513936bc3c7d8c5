"""The classifier that a recipe starts from."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from foveate_export.data.labelled import Example
from foveate_export.data.vocabulary import train_vocabulary
from foveate_export.importers import import_classifier
from foveate_export.importers.encoders import NewTask
from foveate_export.models.classification_model import ClassificationModel
from foveate_export.models.cnn import Cnn, CnnConfig
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.text_rnn import TextRnn, TextRnnConfig
from foveate_export.models.text_transformer import TextTransformer, TextTransformerConfig
from foveate_export.models.vision_transformer import (
    VisionTransformer,
    VisionTransformerConfig,
    token_count,
)
from foveate_export.training.recipe import (
    CnnRecipeSettings,
    ImageRecipe,
    Pretrained,
    PretrainedImageEncoder,
    TextRecipe,
    TextRnnRecipeSettings,
    TextTransformerSettings,
    VisionTransformerSettings,
)
from foveate_runtime.manifest import ImageSpec, WindowSpec
from foveate_runtime.windows import WindowCodec


def new_classifier(
    recipe: TextRecipe | ImageRecipe,
    examples: Sequence[Example],
    labels: tuple[str, ...],
    origin: str,
) -> ClassificationModel:
    torch.manual_seed(recipe.training.seed)
    if isinstance(recipe.model, Pretrained):
        return replace(_pretrained(recipe.model, labels), origin=origin)
    if isinstance(recipe, ImageRecipe):
        viewer = _image_network(recipe.model, len(labels))
        size, tokens = viewer.config.image_size, viewer.config.tokens
        spec = ImageSpec(size=size, shortest_edge=None, tokens=tokens)
        return ClassificationModel(network=viewer, origin=origin, reader=spec, labels=labels)
    texts = (str(each.content) for each in examples)
    tokenizer = train_vocabulary(texts, recipe.data.vocabulary_size, recipe.data.lowercase)
    return ClassificationModel(
        network=_text_network(recipe.model, tokenizer.get_vocab_size(), len(labels)),
        origin=origin,
        reader=WindowCodec(tokenizer, WindowSpec(max_tokens=recipe.model.max_length)),
        labels=labels,
    )


def _pretrained(settings: Pretrained, labels: tuple[str, ...]) -> ClassificationModel:
    kind, size = "text", None
    if isinstance(settings, PretrainedImageEncoder):
        kind, size = "image", settings.image_size
    model = import_classifier(settings.checkpoint, NewTask(labels, size))
    if model.kind != kind:
        raise ValueError(f"{settings.checkpoint} reads {model.kind}s, not {kind}s")
    return model


def _text_network(
    settings: TextTransformerSettings | TextRnnRecipeSettings, vocabulary: int, classes: int
) -> TextTransformer | TextRnn:
    fields = settings.model_dump(exclude={"kind", "token_dropout"})
    if isinstance(settings, TextRnnRecipeSettings):
        return TextRnn(TextRnnConfig(**fields, vocabulary=vocabulary, classes=classes))
    stack = StackConfig(**fields)
    return TextTransformer(
        TextTransformerConfig(
            stack=stack,
            vocabulary=vocabulary,
            classes=classes,
            token_dropout=settings.token_dropout,
            embedding_scale=stack.width**0.5 if stack.positions == "sinusoidal" else 1.0,
        )
    )


def _image_network(
    settings: VisionTransformerSettings | CnnRecipeSettings, classes: int
) -> VisionTransformer | Cnn:
    if isinstance(settings, CnnRecipeSettings):
        return Cnn(CnnConfig(**settings.model_dump(), classes=classes))
    size, patch = settings.image_size, settings.patch_size
    fields = settings.model_dump(exclude={"kind", "image_size", "patch_size", "max_length"})
    stack = StackConfig(**fields, max_length=token_count(size, patch))
    return VisionTransformer(
        VisionTransformerConfig(stack=stack, classes=classes, image_size=size, patch_size=patch)
    )
