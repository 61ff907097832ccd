"""A series' slices sorted into consistent stacks, and a stack decoded into a volume."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nodulecad import limits
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import MAX_EXTENT_MM, Volume, is_axial
from nodulecad.dicom.ct_series.passes import Position, sort_into_passes
from nodulecad.dicom.ct_series.slices import Slice
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.threads import map_in_threads

_SAME_STEPS_MM = 1e-3
_MOST_FAMILIES_COMPARED = 64
_CHEST_LENGTH_MM = 200
_NEARLY_AS_LONG = 0.8
_SAME_PICTURE_HU = 10
_MOST_UNLIKE_TWINS = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Stack:
    """Parallel slices of one size and reconstruction, one to a position, in order along ``normal``."""

    positions: Sequence[Position]
    normal: Floats

    @property
    def slices(self) -> list[Slice]:
        return [position.slice for position in self.positions]

    @property
    def is_axial(self) -> bool:
        return is_axial(self.normal)

    @property
    def voxel_count(self) -> int:
        rows, columns = self.positions[0].slice.shape
        return len(self.positions) * rows * columns

    @cached_property
    def step(self) -> float:
        """The usual distance between slices, in mm."""
        return float(np.median(np.diff([position.depth for position in self.positions])))

    @cached_property
    def thickness(self) -> float | None:
        return max(each.thickness or 0 for each in self.slices) or None

    @property
    def length(self) -> float:
        """In mm, without the gaps."""
        return len(self.positions) * min(self.step, 2 * (self.thickness or self.step))

    @property
    def is_longer_than_a_patient(self) -> bool:
        return bool(np.ptp([each.origin for each in self.slices], axis=0).max() > MAX_EXTENT_MM)

    def read(self) -> Volume:
        """Decode the pixels. A damaged slice is left out, and so becomes a gap.

        Raises:
            NotAnalysableError: The slices make no volume.
            LimitExceededError: They are too many.
        """
        slices = self.slices
        limits.enforce(self.voxel_count, limits.MAX_VOXELS, "voxels in a series")
        if self.is_longer_than_a_patient:
            raise NotAnalysableError("The series' slices lie further apart than a patient is long")
        voxels, faults = decode_slices(slices)
        sound = [index for index in range(len(slices)) if index not in faults]
        if len(sound) < 2:
            raise NotAnalysableError(f"The series has fewer than two usable slices ({faults[min(faults)]})")
        self._check_twins(voxels, sound)
        for place, index in enumerate(sound):
            if place != index:
                voxels[place] = voxels[index]
        slices = [slices[index] for index in sound]
        return Volume(
            voxels=voxels[: len(sound)],
            origins=np.array([each.origin for each in slices]),
            column_step=slices[0].steps[0],
            row_step=slices[0].steps[1],
            thickness=self.thickness,
            slice_uids=tuple(each.uid for each in slices),
            slice_frames=tuple(each.frame for each in slices),
            frame_of_reference_uid=slices[0].frame_of_reference_uid,
        )

    def _check_twins(self, voxels: NDArray[np.int16], sound: list[int]) -> None:
        """Slices that were sent twice are alike. If many are not, the volume may be two scans shuffled."""
        repeated = [index for index in sound if self.positions[index].twins]
        if len(repeated) <= _MOST_UNLIKE_TWINS:
            return
        twins, faults = decode_slices([self.positions[index].twins[-1] for index in repeated])
        unlike = sum(
            row not in faults and np.abs(twins[row] - voxels[index]).mean() > _SAME_PICTURE_HU
            for row, index in enumerate(repeated)
        )
        if unlike > _MOST_UNLIKE_TWINS:
            raise NotAnalysableError("The series holds two scans that its headers do not tell apart")


def sort_into_stacks(slices: Iterable[Slice]) -> list[Stack]:
    """Best first: axial, then long enough to hold the lungs, then thin. Stray slices are left out."""
    stacks = []
    for family in _parallel_families(slices):
        normal = family[0].normal
        passes = sort_into_passes(family, normal)
        stacks += [Stack(positions=each, normal=normal) for each in passes if len(each) > 1]
    longest = max((stack.length for stack in stacks), default=0)

    def shortcomings(stack: Stack) -> tuple[bool, bool, float, int]:
        short = stack.length < min(_CHEST_LENGTH_MM, _NEARLY_AS_LONG * longest)
        blur_mm = round(max(stack.step, stack.thickness or 0), 1)
        return not stack.is_axial, short, blur_mm, -len(stack.positions)

    return sorted(stacks, key=shortcomings)


def _parallel_families(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Slices of one frame of reference, size, reconstruction, orientation and pixel spacing."""
    exact = defaultdict(list)
    for each in sorted(slices, key=lambda each: (each.uid, each.frame)):
        exact[(each.frame_of_reference_uid, each.shape, each.reconstruction), each.steps.tobytes()].append(
            each
        )
    # Orientations are rounded anew for each slice by some scanners.
    families: dict[object, list[list[Slice]]] = defaultdict(list)
    for (kind, _), group in exact.items():
        steps = np.reshape(
            [family[0].steps for family in families[kind][:_MOST_FAMILIES_COMPARED]], (-1, 2, 3)
        )
        alike = np.flatnonzero(np.abs(steps - group[0].steps).max(axis=(1, 2)) <= _SAME_STEPS_MM)
        if len(alike):
            families[kind][alike[0]] += group
        else:
            families[kind].append(group)
    return [family for of_a_kind in families.values() for family in of_a_kind]


def decode_slices(slices: Sequence[Slice]) -> tuple[NDArray[np.int16], dict[int, str]]:
    """Slices of one shape in HU, and by index what is wrong with those that could not be decoded."""
    voxels = np.empty((len(slices), *slices[0].shape), np.int16)
    faults: dict[int, str] = {}
    by_file = defaultdict(list)
    for index, each in enumerate(slices):
        by_file[each.file].append(index)

    def decode(index: int, frames: Sequence[bytes | memoryview] = ()) -> None:
        try:
            slices[index].read(voxels[index], frames)
        except InvalidInputError as error:
            faults[index] = str(error)

    # The codecs and NumPy release the interpreter's lock.
    map_in_threads(decode, [indices[0] for indices in by_file.values() if len(indices) == 1])
    for file, indices in by_file.items():
        if len(indices) > 1:
            try:
                map_in_threads(partial(decode, frames=file.read_frames()), indices)
            except InvalidInputError as error:
                faults |= dict.fromkeys(indices, str(error))
    return voxels, faults
