"""A CT series as voxels with their place in the patient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.marks import Floats

# What padding and failed reconstructions read as; no tissue is this low.
AIR_HU = -1024
HIGHEST_HU = 3071
LUNG_WINDOW_HU = (-1350, 150)
MAX_EXTENT_MM = 2500
MIN_SPACING_MM = 0.01
_GAP = 1.6
_ROUTINE_STEP_MM = 3.0
_MOST_AXIAL_TILT_DEGREES = 35


@dataclass(frozen=True, kw_only=True, eq=False)
class Volume:
    """Parallel slices, each at its own position, so tilt and uneven spacing need no resampling.

    Attributes:
        voxels: (slices, rows, columns) in HU, in order along ``normal``.
        origins: (slices, 3): the centre of each slice's first pixel (LPS, mm).
        column_step: From one column to the next (LPS, mm); ``row_step`` likewise.
        thickness: The slices' nominal thickness in mm, if known.
        slice_frames: Each slice's frame number, where it is part of a multi-frame image.
    """

    voxels: NDArray[np.int16]
    origins: Floats
    column_step: Floats
    row_step: Floats
    thickness: float | None = None
    slice_uids: tuple[str, ...] = ()
    slice_frames: tuple[int | None, ...] = ()
    frame_of_reference_uid: str = ""

    @cached_property
    def normal(self) -> Floats:
        normal = np.cross(self.column_step, self.row_step)
        return np.asarray(normal / np.linalg.norm(normal))

    @cached_property
    def depths(self) -> Floats:
        """Each slice's position along the normal, in mm."""
        return np.asarray(self.origins @ self.normal)

    @cached_property
    def pixel_mm(self) -> Floats:
        """The distance between rows, and between columns."""
        return np.asarray(np.linalg.norm([self.row_step, self.column_step], axis=1))

    @cached_property
    def slice_step(self) -> float:
        """The usual distance between slices."""
        return float(np.median(np.diff(self.depths)))

    @property
    def blur_mm(self) -> float:
        """The slices' thickness, or their distance if that is more."""
        return max(self.thickness or 0, self.slice_step)

    @cached_property
    def gaps(self) -> tuple[tuple[float, float], ...]:
        """The depths between which slices are missing.

        A step is a gap when it is well over the steps on both sides of it, or over 3 mm and well over the
        slice thickness.
        A series whose spacing changes once, by design, has none.
        """
        steps = np.diff(self.depths)
        beside = np.pad(steps, 1, mode="reflect")
        wide = steps > _GAP * np.maximum(beside[:-2], beside[2:])
        wide |= steps > max(_GAP * (self.thickness or self.slice_step), _ROUTINE_STEP_MM)
        return tuple((float(self.depths[i]), float(self.depths[i + 1])) for i in np.flatnonzero(wide))

    def covers(self, points: Floats, margin: float = 0) -> bool:
        """Whether no slice is missing among (n, 3) points, or within ``margin`` mm of them."""
        depths = points @ self.normal
        low, high = depths.min() - margin, depths.max() + margin
        ends = self.depths[0] <= low and high <= self.depths[-1]
        return bool(ends) and not any(start < high and low < end for start, end in self.gaps)

    def locate(self, point: Floats) -> tuple[int, float, float] | None:
        """The slice through a point, and the point's row and column there (0 is the first pixel's centre)."""
        distances = np.abs(self.depths - point @ self.normal)
        index = int(distances.argmin())
        row, column = (point - self.origins[index]) @ self.to_pixels
        rows, columns = self.voxels.shape[1:]
        on_slice = distances[index] <= self.slice_step / 2 or self.covers(point[None])
        inside = -0.5 <= row <= rows - 0.5 and -0.5 <= column <= columns - 0.5
        return (index, float(row), float(column)) if on_slice and inside else None

    def sample(self, points: Floats) -> Floats:
        """HU at (..., 3) patient coordinates, by linear interpolation; NaN outside the volume."""
        from scipy.ndimage import map_coordinates  # slow to import, and lists without a series never need it

        flat = points.reshape(-1, 3)
        depth = flat @ self.normal
        at = [np.interp(depth, self.depths, np.arange(len(self.depths)), left=-1, right=-1)]
        at += [flat @ axis - np.interp(depth, self.depths, self.origins @ axis) for axis in self.to_pixels.T]
        values = map_coordinates(self.voxels, at, output=np.float64, order=1, cval=np.nan)
        return np.asarray(values.reshape(points.shape[:-1]))

    def corners(self) -> Floats:
        """(n, 3): the centres of each slice's corner pixels."""
        rows, columns = self.voxels.shape[1:]
        down, across = (rows - 1) * self.row_step, (columns - 1) * self.column_step
        return np.concatenate([self.origins + step for step in (0, down, across, down + across)])

    @cached_property
    def to_pixels(self) -> Floats:
        """(3, 2): from a step in the patient to rows and columns."""
        return np.asarray(np.linalg.pinv(np.array([self.row_step, self.column_step])))


def is_axial(normal: Floats) -> bool:
    """Whether slices with this unit normal lie across the patient."""
    return bool(abs(normal[2]) >= np.cos(np.radians(_MOST_AXIAL_TILT_DEGREES)))


def as_hounsfield(values: NDArray[Any], out: NDArray[np.int16]) -> None:
    """Write values in HU as a volume holds them: whole, and from air to ``HIGHEST_HU``. NaN is air."""
    if values.dtype.kind == "f":
        values = np.fmax(values, AIR_HU).round()
    np.clip(values, AIR_HU, HIGHEST_HU, out=out, casting="unsafe")
