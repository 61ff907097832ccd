"""Building datasets quickly, and the small ones that every form uses."""

from collections.abc import MutableSequence
from functools import cache
from typing import Any

from pydicom.charset import default_encoding
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence
from pydicom.tag import BaseTag

from nodulecad.dicom.reports.codes import Code
from nodulecad.dicom.values import tag_of
from nodulecad.results.references import ImageReference


def dataset(**attributes: Any) -> Dataset:
    """Attributes by keyword; those that are None are left out. A ``Code`` stands for its code sequence.

    Values are not validated again: that is most of pydicom's cost, and it would refuse the source's own
    UIDs where they have leading zeros.
    """
    elements: dict[BaseTag, DataElement | RawDataElement] = {}
    for keyword, value in attributes.items():
        if value is not None:
            tag, vr = _tag_and_vr(keyword)
            if isinstance(value, Code):
                elements[tag] = _code_sequence(tag, value)
            else:
                elements[tag] = DataElement(tag, vr, value, validation_mode=IGNORE)
    built = Dataset(elements)
    mark_ready_to_write(built, default_encoding)
    return built


def mark_ready_to_write(built: Dataset, encodings: str | MutableSequence[str]) -> None:
    """Tell pydicom that it is in explicit VR little endian, and in its own character set.

    pydicom would otherwise decode the code sequences, and search all that lies below for ambiguous VRs.
    """
    built.set_original_encoding(False, True, encodings)


def decimal(value: float) -> str:
    """Within the 16 characters of a decimal string."""
    return f"{value:.9g}"


def referenced(image: ImageReference, **attributes: Any) -> Dataset:
    """An item that names an instance."""
    return dataset(
        ReferencedSOPClassUID=image.class_uid, ReferencedSOPInstanceUID=image.instance_uid, **attributes
    )


@cache
def _code_sequence(tag: BaseTag, code: Code) -> RawDataElement:
    """Half of a report's elements are in these, so each is encoded once. ASCII suits every character set."""
    if not "".join(code).isascii():
        raise ValueError(f"{code} is not in ASCII")
    item = dataset(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)
    encoded = DicomBytesIO()
    encoded.is_implicit_VR, encoded.is_little_endian = False, True
    write_sequence(encoded, DataElement(tag, "SQ", [item]), [default_encoding])
    value = encoded.getvalue()
    return RawDataElement(tag, "SQ", len(value), value, 0, is_implicit_VR=False, is_little_endian=True)


@cache
def _tag_and_vr(keyword: str) -> tuple[BaseTag, str]:
    return tag_of(keyword), dictionary_VR(keyword)[:2]
