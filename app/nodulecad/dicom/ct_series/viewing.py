"""A series as a viewer needs it: where each slice lies, and a few slices at a time in HU."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulecad import limits
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series.series import MAX_STACKS, CtSeries
from nodulecad.dicom.ct_series.slices import slices_in
from nodulecad.dicom.ct_series.stacks import Stack
from nodulecad.dicom.files import read_header_and_pixel_place
from nodulecad.errors import InvalidInputError, NotAnalysableError

DAMAGED = -32768
"""Every value of a slice that cannot be decoded. No slice in HU holds it."""


@dataclass(frozen=True, kw_only=True)
class SlicePlace:
    """``origin`` is the centre of its first pixel. ``frame`` counts from 1, in a multi-frame image."""

    image_uid: str
    frame: int | None
    origin: list[float]


@dataclass(frozen=True, kw_only=True)
class StackLayout:
    """Parallel slices in order along ``normal``, in patient coordinates (LPS, mm).

    ``column_step`` leads from one column to the next, and ``row_step`` from one row to the next. ``gaps``
    holds the index of each slice after which some are missing.
    """

    rows: int
    columns: int
    column_step: list[float]
    row_step: list[float]
    normal: list[float]
    step_mm: float
    gaps: list[int]
    slices: list[SlicePlace]


def stack_layouts(files: Sequence[Path]) -> list[StackLayout]:
    """Best first, from the headers alone."""
    series = CtSeries.of(files)
    if not series.stacks:
        raise NotAnalysableError(series.why_no_stack())
    layouts = [_layout(stack) for stack in series.stacks[:MAX_STACKS] if _fits_a_viewer(stack)]
    if not layouts:
        raise NotAnalysableError("The series' slices are too many, or lie too far apart")
    return layouts


def slice_values(frames: Sequence[tuple[Path, int]], shape: tuple[int, int]) -> bytes:
    """Frames of this shape, each given by its file and number, in HU as little-endian 16-bit integers."""
    values = np.full((len(frames), *shape), DAMAGED, np.int16)
    places: dict[Path, dict[int, int]] = defaultdict(dict)
    for place, (file, frame) in enumerate(frames):
        places[file][frame] = place
    for file, wanted in places.items():
        with suppress(InvalidInputError):
            slices = slices_in(file, *read_header_and_pixel_place(file), frames=wanted)
            encoded = slices[0].file.read_frames() if slices else ()
            for each in slices:
                if each.shape == shape and (each.frame or 1) in wanted:
                    with suppress(InvalidInputError):
                        values[wanted[each.frame or 1]] = each.read(frames=encoded)
    return values.astype("<i2", copy=False).tobytes()


def _fits_a_viewer(stack: Stack) -> bool:
    return stack.voxel_count <= limits.MAX_VOXELS and not stack.is_longer_than_a_patient


def _layout(stack: Stack) -> StackLayout:
    slices = stack.slices
    (rows, columns), (column_step, row_step) = slices[0].shape, slices[0].steps
    geometry = Volume(
        voxels=np.empty((len(slices), 0, 0), np.int16),
        origins=np.array([each.origin for each in slices]),
        column_step=column_step,
        row_step=row_step,
        thickness=stack.thickness,
    )
    return StackLayout(
        rows=rows,
        columns=columns,
        column_step=column_step.tolist(),
        row_step=row_step.tolist(),
        normal=geometry.normal.tolist(),
        step_mm=stack.step,
        gaps=np.searchsorted(geometry.depths, [below for below, _ in geometry.gaps]).tolist(),
        slices=[SlicePlace(image_uid=s.uid, frame=s.frame, origin=s.origin.tolist()) for s in slices],
    )
