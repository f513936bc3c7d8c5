"""A bundle on disk: its manifest, and files that are checked before they are used."""

import hashlib
import json
from os import PathLike
from pathlib import Path

from foveate_runtime.devices import CPU, Device
from foveate_runtime.errors import BundleError
from foveate_runtime.manifest import FORMAT_VERSION, Manifest, ModelSpec, Precision
from foveate_runtime.sessions import Sessions, open_sessions

MANIFEST_FILE = "manifest.json"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Bundle:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self.manifest = _read_manifest(self.folder / MANIFEST_FILE)

    def spec[Spec: ModelSpec](self, kind: type[Spec]) -> Spec:
        model = self.manifest.model
        if not isinstance(model, kind):
            wanted = kind.model_fields["task"].default
            raise BundleError(f"{self.folder} is a {model.task} model, not a {wanted} model")
        return model

    def file(self, name: str) -> Path:
        """The path of a file whose content is what export wrote."""
        path = self.folder / name
        if not path.is_file():
            raise BundleError(f"{path} is missing; copy or export the bundle again")
        if checksum(path) != self.manifest.checksums.get(name):
            raise BundleError(f"{path} fails its checksum; copy or export the bundle again")
        return path

    def sessions(self, precision: Precision, device: Device = CPU) -> Sessions:
        """The graphs of one precision, by role."""
        variant = self.manifest.variants.get(precision)
        if variant is None:
            held = ", ".join(self.manifest.variants)
            raise BundleError(f"{self.folder} has no {precision} graphs, only {held}")
        graphs = {role: self.file(name) for role, name in variant.graphs.items()}
        return open_sessions(graphs, self.file(variant.weights), device)


def _read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise BundleError(f"{path.parent} is not a bundle: it has no {MANIFEST_FILE}")
    try:
        fields = json.loads(path.read_bytes())
        version = fields["format_version"]
        if version <= FORMAT_VERSION:
            return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is not a valid manifest: {error}") from error
    raise BundleError(
        f"{path.parent} has format {version}, and this release reads up to {FORMAT_VERSION}; "
        "upgrade Foveate"
    )
