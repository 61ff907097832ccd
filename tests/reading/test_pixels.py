import struct
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import generate_fragments

from nodulecad.dicom.files import read_dataset, read_header
from nodulecad.dicom.pixels import decode_pixels, same_pixels
from nodulecad.dicom.previews import radiograph_png
from nodulecad.dicom.radiographs import read_radiograph
from nodulecad.dicom.transfer_syntaxes import TRANSFER_SYNTAXES
from nodulecad.errors import InvalidInputError
from tests.support.dicom_files import encapsulated, radiograph_dataset, ramp, save
from tests.support.encodings import EXACT, LOSSY, REMAPPED, assert_same_picture, jpeg_2000, stored_as

PICTURE = ramp(301, 255)
CODECS = ["RLE", "JPEG lossless", "JPEG-LS", "JPEG 2000", "HTJ2K", "JPEG baseline", "JPEG 12-bit"]


@pytest.mark.parametrize("way", EXACT)
def test_lossless_encodings_give_the_stored_values(way, tmp_path):
    assert np.array_equal(decode_pixels(read_dataset(stored_as(way, PICTURE, tmp_path))), PICTURE)


@pytest.mark.parametrize("way", REMAPPED | LOSSY)
def test_other_encodings_give_the_same_picture(way, tmp_path):
    radiograph = read_radiograph(stored_as(way, PICTURE, tmp_path))
    assert_same_picture(radiograph.pixels, PICTURE, 0.02 if way in LOSSY else 0.001)


@pytest.mark.parametrize("way", [way for way in REMAPPED if way.startswith("signed")])
def test_signed_values_keep_their_sign(way, tmp_path):
    assert np.array_equal(decode_pixels(read_dataset(stored_as(way, PICTURE, tmp_path))), PICTURE - 2048.0)


def test_the_encodings_above_cover_the_transfer_syntaxes_that_we_accept(tmp_path):
    paths = [stored_as(way, ramp(), tmp_path) for way in EXACT | LOSSY]
    tested = {read_header(path).file_meta.TransferSyntaxUID for path in paths}
    assert set(TRANSFER_SYNTAXES) - tested == {uid.HTJ2KLosslessRPCL}  # HTJ2KLossless in a fixed order


@pytest.mark.parametrize(
    "name", ["MR_small_RLE.dcm", "693_J2KR.dcm", "J2K_pixelrep_mismatch.dcm", "mlut_18.dcm"]
)
def test_other_makers_files_decode_as_in_pydicom(name):
    path = Path(get_testdata_file(name, download=False))
    assert np.array_equal(decode_pixels(read_dataset(path)), dcmread(path).pixel_array)


def test_overshoot_of_a_lossy_codec_stays_white(tmp_path):
    picture = np.where(np.indices((64, 64))[1] > 28, 1023, 0).astype(np.uint16)
    stream = imagecodecs.jpeg8_encode(picture, 30, bitspersample=12)
    dataset = encapsulated(radiograph_dataset(picture, BitsStored=10), stream, uid.JPEGExtended12Bit)
    assert decode_pixels(read_dataset(save(dataset, tmp_path / "image")))[:, 29:].min() > 900


def restreamed(way, change, folder):
    """A well-formed file around a changed stream."""
    dataset = dcmread(stored_as(way, PICTURE, folder))
    stream = b"".join(list(generate_fragments(dataset.PixelData))[1:])
    return save(
        encapsulated(dataset, change(stream), dataset.file_meta.TransferSyntaxUID), folder / "changed"
    )


def zeroed(stream, start):
    return stream[:start] + bytes(len(stream) - start - 4) + stream[-4:]


DAMAGE = {
    "cut in half": lambda stream: stream[: len(stream) // 2],
    "cut, with an end marker": lambda stream: stream[: len(stream) // 2] + b"\xff\xd9",
    "middle missing": lambda stream: stream[: len(stream) // 3] + stream[-len(stream) // 3 :],
    "second half zeroed": lambda stream: zeroed(stream, len(stream) // 2),
    "all but the header zeroed": lambda stream: zeroed(stream, 400),
    "no stream at all": lambda stream: b"not a picture at all",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("way", CODECS)
def test_a_broken_stream_fails_and_never_gives_part_of_a_picture(way, damage, tmp_path):
    with pytest.raises(InvalidInputError):
        read_radiograph(restreamed(way, DAMAGE[damage], tmp_path))


@pytest.mark.parametrize("way", CODECS[1:])
def test_a_stream_that_is_larger_than_its_header_says_is_not_decoded(way, tmp_path):
    rows, columns = PICTURE.shape
    layout, size = (">II", (columns, rows)) if "2" in way and "12" not in way else (">HH", (rows, columns))
    true, huge = struct.pack(layout, *size), struct.pack(layout, 65000, 65000)
    with pytest.raises(InvalidInputError, match="65000 x 65000"):
        read_radiograph(restreamed(way, lambda stream: stream.replace(true, huge, 1), tmp_path))


@pytest.mark.parametrize("way", ["explicit", "JPEG 2000"])
def test_a_blank_image_fails(way, tmp_path):
    with pytest.raises(InvalidInputError, match="blank"):
        read_radiograph(stored_as(way, np.zeros_like(PICTURE), tmp_path))


def test_an_unsupported_transfer_syntax_is_named(tmp_path):
    dataset = encapsulated(radiograph_dataset(), b"film", uid.MPEG2MPML)
    with pytest.raises(InvalidInputError, match="MPEG2"):
        read_radiograph(save(dataset, tmp_path / "image"))


@pytest.mark.parametrize("way", ["JPEG 2000", "signed JPEG 2000", "HTJ2K"])
def test_jpeg_2000_at_half_size_gives_the_means_of_four_pixels(way, tmp_path):
    dataset = read_dataset(stored_as(way, ramp(300, 256), tmp_path))
    means = decode_pixels(dataset).reshape(150, 2, 128, 2).mean(axis=(1, 3))
    assert np.abs(decode_pixels(dataset, halve=True) - means).mean() < 2


def test_jpeg_2000_without_a_lower_level_is_decoded_whole(tmp_path):
    dataset = radiograph_dataset(PICTURE, BitsStored=12)
    path = save(
        encapsulated(dataset, jpeg_2000(PICTURE, resolutions=1), uid.JPEG2000Lossless), tmp_path / "image"
    )
    assert np.array_equal(decode_pixels(read_dataset(path), halve=True), PICTURE)


@pytest.mark.parametrize(
    ("attributes", "spacing", "aspect"),
    [
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [0.3, 0.3]}, (0.2, 0.1), 2),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.3]}, (0.3, 0.3), 1),
        ({"PixelSpacing": b"0,15\\0,15"}, (0.15, 0.15), 1),
        ({"PixelSpacing": b"nan\\nan"}, None, 1),
        ({"PixelSpacing": None, "PixelAspectRatio": [3, 4]}, None, 0.75),
    ],
)
def test_spacing(attributes, spacing, aspect, tmp_path):
    radiograph = read_radiograph(save(radiograph_dataset(**attributes), tmp_path / "image"))
    assert (radiograph.spacing_mm, radiograph.pixel_aspect) == (spacing, aspect)


@pytest.mark.parametrize(
    ("orientation", "mirrored"),
    [("LF", False), ("RH", False), ("FR", False), ("RF", True), ("FL", True), ("", False)],
)
def test_mirroring_follows_patient_orientation(orientation, mirrored, tmp_path):
    path = save(radiograph_dataset(PatientOrientation=list(orientation)), tmp_path / "image")
    assert read_radiograph(path).mirrored is mirrored


def test_the_preview_is_small_has_square_pixels_and_shows_bone_bright(tmp_path):
    dataset = radiograph_dataset(
        4095 - ramp(100, 400), PhotometricInterpretation="MONOCHROME1", PixelSpacing=[2, 1]
    )
    preview = imagecodecs.png_decode(radiograph_png(save(dataset, tmp_path / "image"), 100))
    assert_same_picture(preview, cv2.resize(ramp(100, 400), (100, 50)), 0.05)


@pytest.mark.parametrize("way", [*CODECS, "big endian", "JPEG 2000 lossy"])
def test_a_resend_in_another_transfer_syntax_has_the_same_pixels(way, tmp_path):
    original = stored_as("explicit", PICTURE, tmp_path)
    assert same_pixels(original, stored_as(way, PICTURE, tmp_path))
    with_nodule = cv2.circle(PICTURE.copy(), (180, 60), 15, int(PICTURE[60, 180]) + 300, -1)
    assert not same_pixels(original, stored_as(way, with_nodule, tmp_path))
    assert not same_pixels(original, stored_as(way, PICTURE[:, ::-1].copy(), tmp_path))
    assert not same_pixels(original, stored_as(way, PICTURE[1:], tmp_path))


def test_one_changed_pixel_in_a_lossless_resend_is_another_picture(tmp_path):
    changed = PICTURE.copy()
    changed[5, 5] += 1
    assert not same_pixels(stored_as("explicit", PICTURE, tmp_path), stored_as("RLE", changed, tmp_path))


def test_real_images_under_heavy_compression_have_the_same_pixels(chest_file, shared_data):
    assert same_pixels(chest_file, Path(get_testdata_file("RG1_J2KI.dcm", download=False)))
    legs = shared_data / "dicom"
    assert same_pixels(legs / "leg_jpeg_lossless.dcm", legs / "leg_jpeg_12bit.dcm")
    assert same_pixels(legs / "leg_jpegls.dcm", legs / "leg_jpeg_12bit.dcm")


def test_a_broken_image_is_the_same_only_as_itself(tmp_path):
    broken = restreamed("JPEG-LS", DAMAGE["cut in half"], tmp_path)
    assert same_pixels(broken, broken)
    assert not same_pixels(broken, stored_as("explicit", PICTURE, tmp_path))
