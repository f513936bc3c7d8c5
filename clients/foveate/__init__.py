"""Clients of a Foveate server."""

from foveate.client import AsyncClient, Client
from foveate.errors import FoveateError
from foveate.results import Alternative, FinishReason, Model, Piece, Translation

__all__ = [
    "Alternative",
    "AsyncClient",
    "Client",
    "FinishReason",
    "FoveateError",
    "Model",
    "Piece",
    "Translation",
]
