"""Clients of a Foveate server."""

from foveate.client import AsyncClient, Client
from foveate.connection import TLS
from foveate.errors import FoveateError
from foveate.results import (
    Alternative,
    Classification,
    FinishReason,
    GeneratedImage,
    Generation,
    HeatMap,
    Link,
    Model,
    Piece,
    Prediction,
    Span,
    Translation,
)

__all__ = [
    "TLS",
    "Alternative",
    "AsyncClient",
    "Classification",
    "Client",
    "FinishReason",
    "FoveateError",
    "GeneratedImage",
    "Generation",
    "HeatMap",
    "Link",
    "Model",
    "Piece",
    "Prediction",
    "Span",
    "Translation",
]
