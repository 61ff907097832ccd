"""From stored values to the grey that a radiologist sees (PS3.3, C.11)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from nodulecad.dicom.values import integer, items, number, numbers, text
from nodulecad.errors import InvalidInputError
from nodulecad.radiograph.pictures import inverted


@dataclass(frozen=True, eq=False)
class LookUpTable:
    """Maps ``first`` and the values after it to ``entries``; values beyond either end take that end's."""

    first: int
    entries: NDArray[np.uint16]
    bits: int

    @classmethod
    def read(
        cls, item: Dataset, signed: bool, descriptor: str = "LUTDescriptor", data: str = "LUTData"
    ) -> Self | None:
        """None where the table is missing or shorter than it says."""
        described, element = numbers(item, descriptor), item.get_item(data, keep_deferred=True)
        if len(described) != 3 or element is None or not isinstance(element.value, bytes):
            return None
        count, first, bits = (int(value) % 2**16 for value in described)
        count = count or 2**16
        if len(element.value) >= 2 * count:
            entries = np.frombuffer(element.value, "<u2" if item.original_encoding[1] else ">u2", count)
        elif len(element.value) >= count and bits == 8:
            entries = np.frombuffer(element.value, np.uint8, count)
        else:
            return None
        return cls(first - 2**16 if signed and first >= 2**15 else first, entries.astype(np.uint16), bits)

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        indices = np.clip(np.rint(values) - self.first, 0, len(self.entries) - 1).astype(np.intp)
        return np.asarray(self.entries[indices], np.float64)


def is_shown_inverted(header: Dataset) -> bool:
    """A MONOCHROME1 image that also says INVERSE means one inversion, not two."""
    return (
        text(header, "PhotometricInterpretation").upper() == "MONOCHROME1"
        or text(header, "PresentationLUTShape").upper() == "INVERSE"
    )


def rescale(header: Dataset) -> tuple[float, float]:
    """Slope and intercept."""
    return number(header, "RescaleSlope") or 1.0, number(header, "RescaleIntercept") or 0.0


def modality_table(header: Dataset) -> LookUpTable | None:
    """The table that replaces the rescale, or that turns palette indices into grey."""
    signed = integer(header, "PixelRepresentation") == 1
    if text(header, "PhotometricInterpretation") == "PALETTE COLOR":
        green = "GreenPaletteColorLookupTable"
        table = LookUpTable.read(header, signed, f"{green}Descriptor", f"{green}Data")
    elif sequence := items(header, "ModalityLUTSequence"):
        table = LookUpTable.read(sequence[0], signed)
    else:
        return None
    if table is None:
        raise InvalidInputError("The image's look-up table is damaged")
    return table


def voi_table(header: Dataset) -> LookUpTable | None:
    """The first of the tables that set the contrast for viewing. A viewer does without a damaged one."""
    signed = integer(header, "PixelRepresentation") == 1 or rescale(header)[1] < 0
    return next((LookUpTable.read(item, signed) for item in items(header, "VOILUTSequence")), None)


def window(header: Dataset) -> tuple[float, float] | None:
    """Centre and width of the first window."""
    centre, width = number(header, "WindowCenter"), number(header, "WindowWidth")
    return (centre, width) if centre is not None and width is not None and width >= 1 else None


def displayed(stored: NDArray[Any], header: Dataset) -> NDArray[Any]:
    """Values of any range in which bone is brighter than air.

    Curves are applied, since they give the picture its look. A linear window is not: all it could do is
    clip away a lesion behind the heart.
    """
    slope, intercept = rescale(header)
    modality, voi = modality_table(header), voi_table(header)
    sigmoid = window(header) if text(header, "VOILUTFunction") == "SIGMOID" else None
    invert = is_shown_inverted(header)
    if stored.itemsize > 2:
        stored = stored.astype(np.float32)
    if not (modality or voi or sigmoid):
        return inverted(stored) if invert != (slope < 0) else stored

    def curve(values: NDArray[Any]) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):
            values = modality(values) if modality else values * slope + intercept
            if voi:
                values = voi(values)
            elif sigmoid:
                values = np.tanh(2 * (values - sigmoid[0]) / sigmoid[1])
        return (-values if invert else values).astype(np.float32)

    if stored.dtype.kind == "f":
        return curve(stored)
    unsigned = np.dtype(f"u{stored.itemsize}")
    every_value = np.arange(256**stored.itemsize, dtype=unsigned).view(stored.dtype)
    return np.asarray(curve(every_value.astype(np.float64))[stored.view(unsigned)])
