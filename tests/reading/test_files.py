import os
import struct
import tracemalloc
import zlib

import pytest
from pydicom import uid

from nodulecad import limits
from nodulecad.dicom.files import read_dataset, read_header
from nodulecad.dicom.values import text
from nodulecad.errors import InvalidInputError, LimitExceededError
from tests.support.dicom_files import radiograph_dataset, ramp, save, to_bytes
from tests.support.encodings import stored_as

PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
SEQUENCE = b"\x40\x00\x30\xa7SQ\0\0\xff\xff\xff\xff"
ITEM = b"\xfe\xff\x00\xe0\xff\xff\xff\xff"
ITEM_END = b"\xfe\xff\x0d\xe0\0\0\0\0"
SEQUENCE_END = b"\xfe\xff\xdd\xe0\0\0\0\0"


def with_elements(folder, elements):
    path = folder / "image"
    path.write_bytes(to_bytes(radiograph_dataset()).replace(PIXEL_DATA_TAG, elements + PIXEL_DATA_TAG, 1))
    return path


def test_the_header_has_no_pixels_and_the_dataset_has(chest_file):
    header = read_header(chest_file)
    assert (header.Rows, header.file_meta.TransferSyntaxUID) == (1955, uid.ExplicitVRLittleEndian)
    assert "PixelData" not in header
    assert len(read_dataset(chest_file).PixelData) == 1955 * 1841 * 2


@pytest.mark.parametrize("way", ["explicit", "no meta, implicit", "deflated", "RLE", "JPEG 2000"])
def test_a_file_cut_at_any_byte_is_refused(way, tmp_path):
    whole = stored_as(way, ramp(8, 8), tmp_path).read_bytes()
    path = tmp_path / "cut"
    path.write_bytes(whole)
    padding = 1 if way == "deflated" else 0
    for length in reversed(range(len(whole) - padding)):
        os.truncate(path, length)
        with pytest.raises(InvalidInputError):
            read_header(path)


def test_pixel_data_that_is_whole_as_an_element_but_too_short_is_refused(tmp_path):
    dataset = radiograph_dataset()
    dataset.PixelData = dataset.PixelData[:1000]
    with pytest.raises(InvalidInputError, match="truncated: 1,000 of 15,360 bytes"):
        read_header(save(dataset, tmp_path / "short"))


@pytest.mark.parametrize("content", [b"hello", b"<html>" * 100, bytes(1000), b"%PDF-1.4" + bytes(200)])
def test_other_files_are_named_as_such(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InvalidInputError, match="not DICOM"):
        read_header(tmp_path / "file")


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"])
@pytest.mark.parametrize("value", [b"../x", b"1..2", b"1.2\\1.3", b"1.2\n3", b"1" * 66])
def test_bad_uids_are_refused_without_being_quoted(keyword, value, tmp_path):
    placeholder = b"9" * (len(value) + len(value) % 2)
    data = to_bytes(radiograph_dataset(**{keyword: "9" * 64})).replace(
        b"UI\x40\0" + b"9" * 64,
        b"UI" + struct.pack("<H", len(placeholder)) + value.ljust(len(placeholder), b"\0"),
    )
    (tmp_path / "image").write_bytes(data)
    with pytest.raises(InvalidInputError, match=f"^The DICOM file's {keyword} is not a valid UID$"):
        read_header(tmp_path / "image")


def test_leading_zeros_in_a_uid_are_tolerated(tmp_path):
    path = save(radiograph_dataset(StudyInstanceUID="1.02.003"), tmp_path / "image")
    assert read_header(path).StudyInstanceUID == "1.02.003"


def test_only_filing_needs_uids(tmp_path):
    path = save(radiograph_dataset(StudyInstanceUID=None), tmp_path / "image")
    assert text(read_dataset(path), "Modality") == "DX"
    with pytest.raises(InvalidInputError, match="StudyInstanceUID is missing"):
        read_header(path)


def test_nesting_is_read_up_to_the_limit_and_refused_past_it(tmp_path):
    def nested(depth):
        return with_elements(tmp_path, (SEQUENCE + ITEM) * depth + (ITEM_END + SEQUENCE_END) * depth)

    assert len(read_header(nested(limits.MAX_NESTING)).ContentSequence) == 1
    with pytest.raises(LimitExceededError, match="nested"):
        read_header(nested(limits.MAX_NESTING + 1))


def test_an_unknown_private_sequence_with_implicit_items_is_passed_over(tmp_path):
    private = b"\x41\x00\x01\x10UN\0\0\xff\xff\xff\xff" + ITEM + b"\x41\x00\x02\x10\2\0\0\0ab"
    assert read_header(with_elements(tmp_path, private + ITEM_END + SEQUENCE_END)).Rows == 96


def test_too_many_elements_are_refused(tmp_path):
    with pytest.raises(LimitExceededError, match="elements"):
        read_header(with_elements(tmp_path, b"\x41\x00\x01\x10LO\0\0" * limits.MAX_ELEMENTS))


@pytest.mark.parametrize(
    ("attributes", "unit"),
    [({"Rows": 65535, "Columns": 65535}, "pixels"), ({"NumberOfFrames": limits.MAX_FRAMES + 1}, "frames")],
)
def test_too_many_pixels_or_frames_are_refused(attributes, unit, tmp_path):
    with pytest.raises(LimitExceededError, match=unit):
        read_header(save(radiograph_dataset(**attributes), tmp_path / "image"))


def test_too_large_a_file_is_refused(tmp_path):
    with save(radiograph_dataset(), tmp_path / "image").open("r+b") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(LimitExceededError, match="bytes"):
        read_header(tmp_path / "image")


def test_a_file_that_inflates_past_the_limit_is_refused_in_little_memory(tmp_path):
    syntax = uid.DeflatedExplicitVRLittleEndian.encode()
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    mebibyte = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    (tmp_path / "image").write_bytes(
        b"\2\0\x10\0UI" + struct.pack("<H", len(syntax)) + syntax + mebibyte * 4000
    )
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceededError, match="inflated"):
            read_header(tmp_path / "image")
        assert tracemalloc.get_traced_memory()[1] < limits.MAX_INFLATED_BYTES / 2
    finally:
        tracemalloc.stop()
