"""What a recipe may say, for each task."""

from typing import Literal

from pydantic import Field, PositiveInt

from foveate_export.data.vocabulary import SMALLEST_SIZE
from foveate_export.models.cnn import CnnSettings
from foveate_export.models.rnn import RnnSettings
from foveate_export.models.sagan import SaganSettings
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.text_rnn import TextRnnSettings
from foveate_export.training.settings import GanTraining, ImageTraining, TokenTraining
from foveate_runtime.manifest import Record

LANGUAGE = r"^[\w-]+$"  # it ends file names


class DataSettings(Record):
    path: str | None = None
    where: str | None = None  # tells a user how to get the data
    held_out: PositiveInt = 1000


class ParallelData(DataSettings):
    source: str = Field(pattern=LANGUAGE)
    target: str = Field(pattern=LANGUAGE)
    vocabulary_size: int = Field(default=8000, ge=SMALLEST_SIZE)

    def model_post_init(self, _: object) -> None:
        if self.source.lower() == self.target.lower():
            raise ValueError("source and target must differ")


class ClassData(DataSettings):
    input_column: str | None = None  # None: one of the usual names
    label_column: str | None = None
    max_examples: PositiveInt | None = None  # train on a fixed random choice


class TextData(ClassData):
    vocabulary_size: int = Field(default=8000, ge=SMALLEST_SIZE)
    lowercase: bool = True


class Pretrained(Record):
    kind: Literal["pretrained"]
    checkpoint: str  # a hub id, a checkpoint folder or a run


class PretrainedTranslator(Pretrained):
    prompt: str | None = None


class PretrainedImageEncoder(Pretrained):
    image_size: PositiveInt | None = None  # None: the checkpoint's own


class TransformerSettings(StackConfig):
    kind: Literal["transformer"]
    decoder_layers: PositiveInt | None = None  # None: as many as `layers`


class TextTransformerSettings(StackConfig):
    kind: Literal["transformer"]
    token_dropout: float = Field(default=0, ge=0, lt=1)  # the share of tokens that training hides


class TextRnnRecipeSettings(TextRnnSettings):
    kind: Literal["rnn"]


class VisionTransformerSettings(StackConfig):
    kind: Literal["transformer"]
    attention: Literal["dense"] = "dense"
    positions: Literal["learned"] = "learned"
    image_size: PositiveInt = 32
    patch_size: PositiveInt = 4


class CnnRecipeSettings(CnnSettings):
    kind: Literal["cnn"]


class SaganRecipeSettings(SaganSettings):
    kind: Literal["sagan"]
    conditional: bool = False  # learn the data's classes, and draw the one that is asked for


class TranslationRecipe(Record):
    task: Literal["translation"] = "translation"
    data: ParallelData
    model: TransformerSettings | RnnSettings | PretrainedTranslator = Field(discriminator="kind")
    training: TokenTraining = TokenTraining()


class TextRecipe(Record):
    task: Literal["text-classification"] = "text-classification"
    data: TextData = TextData()
    model: TextTransformerSettings | TextRnnRecipeSettings | Pretrained = Field(
        discriminator="kind"
    )
    training: TokenTraining = TokenTraining()


class ImageRecipe(Record):
    task: Literal["image-classification"] = "image-classification"
    data: ClassData = ClassData()
    model: VisionTransformerSettings | CnnRecipeSettings | PretrainedImageEncoder = Field(
        discriminator="kind"
    )
    training: ImageTraining = ImageTraining()


class GenerationRecipe(Record):
    task: Literal["image-generation"] = "image-generation"
    data: ClassData = ClassData()
    model: SaganRecipeSettings
    training: GanTraining = GanTraining()


Recipe = TranslationRecipe | TextRecipe | ImageRecipe | GenerationRecipe
