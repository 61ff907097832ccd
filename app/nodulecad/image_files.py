"""Reading a radiograph from a file of any supported format."""

from pathlib import Path

from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.pictures import picture_format, read_picture


def is_picture(path: Path) -> bool:
    """Whether the content, whatever the name, is PNG, JPEG or TIFF. Anything else may be DICOM."""
    with path.open("rb") as file:
        start = file.read(132)
    # A DICOM file's preamble may be a TIFF header.
    return start[128:] != b"DICM" and picture_format(start) is not None


def read_radiograph_file(path: Path) -> Radiograph:
    """Read a DICOM, PNG, JPEG or TIFF file, without judging what it shows."""
    if is_picture(path):
        return read_picture(path)
    from nodulecad.dicom.radiographs import read_radiograph  # pydicom is slow to import

    return read_radiograph(path)
