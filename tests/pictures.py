"""One picture, stored in every way that people store pictures."""

import io

import numpy as np
from PIL import ExifTags, Image

from foveate.commands.demo import PICTURE

# What a camera does to an upright scene when it records each EXIF orientation.
AS_STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, 1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def ship():
    return Image.open(PICTURE).convert("RGB")


def encoded(image, kind="PNG", **settings):
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def decoded(generated):
    return np.array([Image.open(io.BytesIO(each.png)) for each in generated], np.float32)


def colour_variants(image):
    files = {kind: encoded(image, kind) for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")}
    files |= {
        "progressive JPEG": encoded(image, "JPEG", progressive=True),
        "palette PNG": encoded(image.quantize()),
        "palette BMP": encoded(image.quantize(), "BMP"),
        "alpha PNG": encoded(image.convert("RGBA")),
        "alpha WebP": encoded(image.convert("RGBA"), "WEBP"),
        "CMYK JPEG": encoded(image.convert("CMYK"), "JPEG"),
        "CMYK TIFF": encoded(image.convert("CMYK"), "TIFF"),
        "animated GIF": encoded(image, "GIF", save_all=True, append_images=[image.rotate(90)]),
    }
    for orientation, turn in AS_STORED.items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        for kind in ("JPEG", "PNG", "WEBP", "TIFF"):
            stored = Image.fromarray(turn(np.asarray(image)))
            files[f"{kind}, orientation {orientation}"] = encoded(stored, kind, exif=exif)
    return files


def grey_variants(image):
    grey = image.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    return {
        "grey JPEG": encoded(grey, "JPEG"),
        "grey PNG": encoded(grey),
        "grey and alpha PNG": encoded(grey.convert("LA")),
        "16-bit PNG": encoded(deep),
        "16-bit TIFF": encoded(deep, "TIFF"),
        "float TIFF": encoded(Image.fromarray(np.asarray(grey, np.float32) / 255), "TIFF"),
    }


def phone_photo():
    """12 megapixels and more than 6 MB: the grain keeps it from compressing."""
    pixels = np.asarray(ship().resize((4032, 3024))).astype(np.int16)
    pixels += np.random.default_rng(0).integers(-16, 17, pixels.shape, np.int16)
    return encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "JPEG", quality=96)
