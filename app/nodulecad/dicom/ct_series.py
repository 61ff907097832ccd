"""A CT series' files as a volume."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from nodulecad import limits
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import AIR_HU, Volume
from nodulecad.dicom.files import frame_count, frame_shape, read_dataset
from nodulecad.dicom.grey_values import modality_table, rescale
from nodulecad.dicom.pixels import decode_pixels
from nodulecad.dicom.values import number, numbers, text
from nodulecad.errors import InvalidInputError, LimitExceededError, NotAnalysableError

MAX_VOXELS = 2000 * 512 * 512
_MAX_EXTENT_MM = 2500
_SAME_PLACE_MM = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class _Slice:
    uid: str
    frame_of_reference_uid: str
    origin: Floats
    steps: Floats
    thickness: float | None
    hu: NDArray[np.int16]


def read_series(paths: Iterable[Path]) -> Volume:
    """Stack slices by their position, whatever the order of the files. ``Volume.gaps`` tells of missing ones.

    A damaged slice is left out, and so becomes a gap.

    Raises:
        NotAnalysableError: The slices make no volume.
    """
    slices: list[_Slice] = []
    cause = ""
    for path in paths:
        try:
            slices.append(_read_slice(path))
        except LimitExceededError:
            raise
        except InvalidInputError as error:
            cause = f" ({error})"
            continue
        limits.enforce(len(slices) * slices[-1].hu.size, MAX_VOXELS, "voxels in a series")
    if len(slices) < 2:
        raise NotAnalysableError(f"The series has fewer than two usable slices{cause}")
    first = slices[0]
    if any(
        each.hu.shape != first.hu.shape or np.abs(each.steps - first.steps).max() > 1e-3 for each in slices
    ):
        raise NotAnalysableError("The series' slices differ in size, spacing or orientation")
    if any(each.frame_of_reference_uid != first.frame_of_reference_uid for each in slices):
        raise NotAnalysableError("The series' slices differ in their frame of reference")

    stack = _in_order(slices)
    origins = np.array([each.origin for each in stack])
    if np.ptp(origins, axis=0).max() > _MAX_EXTENT_MM:
        raise NotAnalysableError("The series' slices lie further apart than a patient is long")
    first = stack[0]
    return Volume(
        voxels=np.stack([each.hu for each in stack]),
        origins=origins,
        column_step=first.steps[0],
        row_step=first.steps[1],
        thickness=max(each.thickness or 0 for each in stack) or None,
        slice_uids=tuple(each.uid for each in stack),
        frame_of_reference_uid=first.frame_of_reference_uid,
    )


def _in_order(slices: list[_Slice]) -> list[_Slice]:
    """Along the normal, and one to a position: a slice sent again under a new UID counts once."""
    normal = np.cross(*slices[0].steps)
    normal /= np.linalg.norm(normal)
    stack: list[_Slice] = []
    for each in sorted(slices, key=lambda each: (each.origin @ normal, each.uid)):
        if not stack or (each.origin - stack[-1].origin) @ normal > _SAME_PLACE_MM:
            stack.append(each)
        elif np.abs(each.hu - stack[-1].hu).mean() > 10:
            raise NotAnalysableError("The series has different slices at one position, as if from two scans")
    if len(stack) < 2:
        raise NotAnalysableError("The series' slices all lie at one position")
    return stack


def _read_slice(path: Path) -> _Slice:
    dataset = read_dataset(path)
    if frame_count(dataset) > 1:
        raise NotAnalysableError("Multi-frame CT images are not measured")
    origin, axes, spacing = (
        np.array(numbers(dataset, keyword))
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    if (len(origin), len(axes), len(spacing)) != (3, 6, 2):
        raise InvalidInputError("a slice has no position, orientation or pixel spacing")
    axes = axes.reshape(2, 3).clip(-2, 2)
    sound = np.allclose(axes @ axes.T, np.eye(2), atol=0.01) and np.abs(origin).max() < 1e6
    if not (sound and 0.01 < spacing.min() <= spacing.max() < _MAX_EXTENT_MM / max(*frame_shape(dataset), 1)):
        raise InvalidInputError("a slice's position, orientation or pixel spacing makes no sense")
    thickness = number(dataset, "SliceThickness")
    return _Slice(
        uid=text(dataset, "SOPInstanceUID"),
        frame_of_reference_uid=text(dataset, "FrameOfReferenceUID"),
        origin=origin,
        # PixelSpacing starts with the step between rows, the orientation with the step along one.
        steps=axes * spacing[::-1, None],
        thickness=thickness if thickness and thickness > 0 else None,
        hu=hounsfield(dataset),
    )


def hounsfield(dataset: Dataset) -> NDArray[np.int16]:
    stored = decode_pixels(dataset)
    slope, intercept = rescale(dataset)
    table = modality_table(dataset)
    with np.errstate(all="ignore"):
        values = table(stored) if table else stored * np.float32(slope) + np.float32(intercept)
    return np.asarray(np.fmin(np.fmax(values, AIR_HU), 3071).round().astype(np.int16))
