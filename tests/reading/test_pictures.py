import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from nodulecad.errors import InvalidInputError, LimitExceededError
from nodulecad.image_files import read_radiograph_file
from tests.support.dicom_files import radiograph_dataset, ramp, to_bytes
from tests.support.encodings import assert_same_picture

DEEP = ramp()
SHALLOW = (DEEP >> 4).astype(np.uint8)


def by_pillow(pixels, kind, mode=None, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def read(data, folder):
    (folder / "picture").write_bytes(data)
    return read_radiograph_file(folder / "picture")


EXACT = {
    "PNG": lambda: imagecodecs.png_encode(DEEP),
    "PNG RGB": lambda: imagecodecs.png_encode(np.dstack([DEEP] * 3)),
    "PNG with alpha": lambda: imagecodecs.png_encode(np.dstack([DEEP, np.full_like(DEEP, 65535)])),
    "TIFF": lambda: imagecodecs.tiff_encode(DEEP, compression="lzw"),
    "TIFF, big endian": lambda: imagecodecs.tiff_encode(DEEP.copy(), byteorder=">"),
    "TIFF, signed": lambda: imagecodecs.tiff_encode(DEEP.astype(np.int16) - 2000),
    "TIFF, float": lambda: imagecodecs.tiff_encode(DEEP.astype(np.float32) / 4095),
    "TIFF RGB": lambda: imagecodecs.tiff_encode(np.dstack([DEEP] * 3), photometric="rgb"),
    "TIFF in planes": lambda: imagecodecs.tiff_encode(
        np.stack([DEEP] * 3), photometric="rgb", planarconfig=2
    ),
    "TIFF, white is zero": lambda: imagecodecs.tiff_encode(4095 - DEEP, photometric="miniswhite"),
    "DICOM with a TIFF preamble": lambda: b"II*\0" + to_bytes(radiograph_dataset(DEEP))[4:],
}
EIGHT_BIT = [
    *(("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")),
    *(("TIFF", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")),
    *(("JPEG", mode) for mode in ("L", "RGB")),
]


@pytest.mark.parametrize("way", EXACT)
def test_deep_pictures_keep_every_bit(way, tmp_path):
    assert_same_picture(read(EXACT[way](), tmp_path).pixels, DEEP, 1e-5)


@pytest.mark.parametrize(("kind", "mode"), EIGHT_BIT)
def test_eight_bit_pictures_give_no_spacing_whatever_their_dpi(kind, mode, tmp_path):
    radiograph = read(by_pillow(SHALLOW, kind, mode, dpi=(72, 72)), tmp_path)
    assert_same_picture(radiograph.pixels, SHALLOW, 0.03)
    assert (radiograph.stored_shape, radiograph.spacing_mm) == (SHALLOW.shape, None)


def test_a_progressive_jpeg(tmp_path):
    assert_same_picture(
        read(by_pillow(SHALLOW, "JPEG", "RGB", progressive=True), tmp_path).pixels, SHALLOW, 0.03
    )


def test_what_is_transparent_is_black(tmp_path):
    alpha = np.full_like(SHALLOW, 255)
    alpha[:10] = 0
    pixels = read(imagecodecs.png_encode(np.dstack([SHALLOW, alpha])), tmp_path).pixels
    assert np.array_equal(pixels, SHALLOW * (alpha > 0))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_read_the_way_up_that_viewers_show_it(kind, orientation, tmp_path):
    image = Image.fromarray(SHALLOW)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    radiograph = read(by_pillow(SHALLOW, kind, exif=image.getexif()), tmp_path)
    assert_same_picture(radiograph.pixels, np.asarray(ImageOps.exif_transpose(image)), 0.03)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_a_truncated_picture_fails(kind, tmp_path):
    data = by_pillow(SHALLOW, kind)
    with pytest.raises(InvalidInputError, match=r"truncated|damaged"):
        read(data[: len(data) * 3 // 4], tmp_path)


def test_a_png_with_a_changed_byte_fails(tmp_path):
    data = bytearray(by_pillow(SHALLOW, "PNG", compress_level=0))
    data[len(data) // 2] ^= 1
    with pytest.raises(InvalidInputError, match="damaged"):
        read(data, tmp_path)


def test_a_tiff_of_several_pages_is_not_taken_for_its_first(tmp_path):
    data = by_pillow(SHALLOW, "TIFF", save_all=True, append_images=[Image.fromarray(SHALLOW)])
    with pytest.raises(InvalidInputError, match="several pages"):
        read(data, tmp_path)


def test_too_large_a_picture_is_refused_by_its_header(tmp_path):
    data = by_pillow(SHALLOW, "PNG")
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + data[24:29]
    with pytest.raises(LimitExceededError, match="pixels"):
        read(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], tmp_path)
