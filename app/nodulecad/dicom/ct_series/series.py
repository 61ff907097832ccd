"""One CT series: its stacks, and what was left out of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from pydicom.dataset import Dataset

from nodulecad import limits
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series.slices import Slice, slices_in
from nodulecad.dicom.ct_series.stacks import Stack, sort_into_stacks
from nodulecad.dicom.elements import PixelData
from nodulecad.dicom.files import read_header_and_pixel_place
from nodulecad.errors import InvalidInputError, NotAnalysableError

MAX_STACKS = 6
"""Decoded for one series."""


@dataclass(kw_only=True, eq=False)
class CtSeries:
    """Attributes:
    header: Of its first file.
    slices: Every one whose geometry is known, whether it is in a stack or not.
    faults: What is wrong with each file that gave no slice.
    """

    header: Dataset | None = None
    slices: list[Slice] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, paths: Iterable[Path]) -> Self:
        """Read the headers of a series' files, in any order."""
        series = cls()
        for path in paths:
            try:
                series.add(path, *read_header_and_pixel_place(path))
            except InvalidInputError as error:
                series.faults.append(str(error))
        return series

    def add(self, path: Path, header: Dataset, place: PixelData | None) -> None:
        """Take one more file, before the stacks are asked for."""
        if self.header is None:
            self.header = header
        try:
            self.slices += slices_in(path, header, place)
        except InvalidInputError as error:
            self.faults.append(str(error))

    @property
    def files(self) -> tuple[Path, ...]:
        """Those that gave a slice."""
        return tuple(dict.fromkeys(each.file.path for each in self.slices))

    @cached_property
    def stacks(self) -> list[Stack]:
        """Best first. No pixel is decoded."""
        return sort_into_stacks(self.slices)

    def read(self, most: int = MAX_STACKS) -> tuple[list[Volume], list[str]]:
        """The volumes of the best stacks, one at least, and notes on what was left out.

        Raises:
            NotAnalysableError: The slices make no volume.
            LimitExceededError: Every stack is too large.
        """
        if not self.stacks:
            raise NotAnalysableError(self.why_no_stack())
        volumes: list[Volume] = []
        errors: list[NotAnalysableError | InvalidInputError] = []
        for stack in self.stacks:
            if len(volumes) == most:
                break
            try:
                held = sum(volume.voxels.size for volume in volumes)
                limits.enforce(held + stack.voxel_count, limits.MAX_VOXELS, "voxels in a series")
                volumes.append(stack.read())
            except (NotAnalysableError, InvalidInputError) as error:
                errors.append(error)
        if not volumes:
            raise errors[0]
        return volumes, self._notes(len(volumes), errors)

    def why_no_stack(self) -> str:
        if len(self.slices) < 2:
            return "The series has fewer than two usable slices" + (
                f" ({self.faults[0]})" if self.faults else ""
            )
        return "The series' slices make no stack: they lie at one position, or differ in size or orientation"

    def _notes(self, used: int, errors: Iterable[Exception]) -> list[str]:
        notes = list(dict.fromkeys(f"A stack of slices was left out. {error}." for error in errors))
        if len(self.stacks) > 1:
            notes.append(
                f"The series holds {len(self.stacks)} stacks of slices, which differ in pass, orientation or "
                f"reconstruction; {used} of them were used, each marker in the best that shows it."
            )
        stacked = sum(1 + len(position.twins) for stack in self.stacks for position in stack.positions)
        if strays := len(self.slices) - stacked:
            notes.append(f"{strays} slice(s) belong to no stack and were left out.")
        if self.faults:
            notes.append(f"{len(self.faults)} file(s) were left out ({self.faults[0]}).")
        return notes


def read_series(paths: Iterable[Path]) -> Volume:
    """The best stack in a series' files. ``Volume.gaps`` tells of missing slices."""
    (volume,), _ = CtSeries.of(paths).read(most=1)
    return volume
