"""Run a Foveate bundle in this process, on ONNX Runtime."""

from foveate_runtime.bundle import Bundle
from foveate_runtime.classification import Classification, ClassifyOptions
from foveate_runtime.classifier import Classifier
from foveate_runtime.decoding.search import FinishReason
from foveate_runtime.errors import BundleError, DeviceError, InvalidInput, Overloaded, RunFailed
from foveate_runtime.generation import GeneratedImage, GenerateOptions
from foveate_runtime.generator import Generator
from foveate_runtime.limits import EngineSettings
from foveate_runtime.loading import load_model
from foveate_runtime.translation import Alternative, Link, Piece, TranslateOptions, Translation
from foveate_runtime.translator import Translator

__all__ = [
    "Alternative",
    "Bundle",
    "BundleError",
    "Classification",
    "Classifier",
    "ClassifyOptions",
    "DeviceError",
    "EngineSettings",
    "FinishReason",
    "GenerateOptions",
    "GeneratedImage",
    "Generator",
    "InvalidInput",
    "Link",
    "Overloaded",
    "Piece",
    "RunFailed",
    "TranslateOptions",
    "Translation",
    "Translator",
    "load_model",
]
