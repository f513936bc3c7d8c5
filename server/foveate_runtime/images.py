"""Image files as a person sees them. Training and serving both read them here."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from foveate_runtime.errors import InvalidInput
from foveate_runtime.manifest import ImageSpec

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
MAX_PIXELS = 80_000_000
# Scaling the short side of a thinner image up to a model's size could pass MAX_PIXELS.
MAX_ASPECT_RATIO = 256
# A large image first shrinks by a cheap whole factor, to no less than this many times its goal.
REDUCING_GAP = 3

SRGB = ImageCms.createProfile("sRGB")
RESAMPLING = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}

Pixels = NDArray[np.uint8]


class Box(NamedTuple):
    """A part of an upright image, in fractions of its width and height."""

    left: float
    top: float
    right: float
    bottom: float

    def of(self, image: Image.Image) -> tuple[float, float, float, float]:
        width, height = image.size
        return self.left * width, self.top * height, self.right * width, self.bottom * height


class Picture(NamedTuple):
    pixels: Pixels  # [size, size, 3], sRGB
    box: Box  # the part of the image that they show


def read_picture(content: bytes, spec: ImageSpec) -> Picture:
    """What a model is shown of an image file."""
    with _decoding():
        image = _upright(content, spec.shortest_edge or spec.size)
        box = _seen_part(image, spec)
        resampling = RESAMPLING[spec.resampling]
        small = image.resize((spec.size, spec.size), resampling, box.of(image), REDUCING_GAP)
        return Picture(np.asarray(_on_screen(small)), box)


def read_preview(content: bytes, longest_edge: int) -> Image.Image:
    with _decoding():
        image = _upright(content, longest_edge // REDUCING_GAP)
        scale = longest_edge / max(image.size)
        size = round(image.width * scale), round(image.height * scale)
        return _on_screen(image.resize(size, reducing_gap=REDUCING_GAP))


def pixel_count(content: bytes) -> int:
    """By the header alone; 0 if the file will be refused without being decoded."""
    with suppress(InvalidInput), _decoding():
        width, height = Image.open(io.BytesIO(content), formats=FORMATS).size
        _require_within_limits(width, height)
        return width * height
    return 0


def as_png(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def _upright(content: bytes, goal_edge: int) -> Image.Image:
    """In a mode that can be resampled. An animation or a stack gives its first frame."""
    image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
    _require_within_limits(*image.size)
    image.draft(None, (goal_edge * REDUCING_GAP,) * 2)  # JPEG can decode at down to 1/8 scale
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling
        return image.convert("F").point(lambda level: level / 257 + 0.5).convert("L")
    if image.mode == "F":
        return image.point(lambda level: level * 255 + 0.5).convert("L")
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _require_within_limits(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InvalidInput(f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
        raise InvalidInput(
            f"the image is {width} x {height}; to be resized within the pixel limit, "
            f"one side may be at most {MAX_ASPECT_RATIO} times the other"
        )


def _seen_part(image: Image.Image, spec: ImageSpec) -> Box:
    """The centre crop, in whole pixels of the scaled image as transformers cuts it."""
    if spec.shortest_edge is None:
        return Box(0, 0, 1, 1)
    width, height = (side * spec.shortest_edge // min(image.size) for side in image.size)
    left, top = (width - spec.size) // 2, (height - spec.size) // 2
    return Box(left / width, top / height, (left + spec.size) / width, (top + spec.size) / height)


def _on_screen(image: Image.Image) -> Image.Image:
    """In sRGB, over a white page."""
    if profile := image.info.get("icc_profile"):
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        # Viewers ignore a profile that is damaged, or is for another colour space.
        with suppress(ImageCms.PyCMSError):
            converted = ImageCms.profileToProfile(image, io.BytesIO(profile), SRGB, outputMode=mode)
            image = converted or image
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert("RGB")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except UnidentifiedImageError as error:
        raise InvalidInput(
            "the image is not a whole JPEG, PNG, WebP, GIF, BMP or TIFF file"
        ) from error
    except Image.DecompressionBombError as error:
        raise InvalidInput(f"the image is past the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Pillow's decoders raise many types
        raise InvalidInput(f"the image is truncated or damaged: {error}") from error
