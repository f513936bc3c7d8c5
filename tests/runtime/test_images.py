import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate_runtime import InvalidInput
from foveate_runtime.images import read_picture
from foveate_runtime.manifest import ImageSpec
from tests.pictures import colour_variants, encoded, grey_variants, ship

SPEC = ImageSpec(size=32, shortest_edge=None, tokens=1)
COLOUR, GREY = colour_variants(ship()), grey_variants(ship())


@pytest.mark.parametrize("name", COLOUR | GREY)
def test_every_way_of_storing_a_picture_reads_alike(name):
    original = ship() if name in COLOUR else ship().convert("L").convert("RGB")
    expected = np.asarray(original.resize((32, 32)), float)
    assert np.abs(read_picture((COLOUR | GREY)[name], SPEC).pixels - expected).mean() < 2.5


def test_what_is_transparent_is_white():
    hidden = Image.new("RGBA", (40, 40), (255, 0, 0, 0))
    assert (read_picture(encoded(hidden), SPEC).pixels == 255).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"])
@given(percent=st.integers(0, 90))
def test_a_truncated_file_is_refused(kind, percent):
    with pytest.raises(InvalidInput, match=r"truncated|not a whole"):
        read_picture(COLOUR[kind][: percent * len(COLOUR[kind]) // 100], SPEC)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(9000, 9000), (12_000, 12_000), (60_000, 60_000), (1, 20_000)])
def test_size_is_judged_from_the_header(size):
    small = COLOUR["PNG"]
    header = b"IHDR" + struct.pack(">II", *size) + small[24:29]
    with pytest.raises(InvalidInput, match="limit"):
        read_picture(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:], SPEC)
