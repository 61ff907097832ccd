"""Placing reported marks in the patient, and making one marker of a lesion that is drawn on each slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nodulecad.ct.lists import ListedMarker
from nodulecad.ct.marks import Floats, sphere_diameter
from nodulecad.dicom.files import read_header
from nodulecad.dicom.image_planes import ImagePlane
from nodulecad.dicom.marker_reports.masks import Masks
from nodulecad.dicom.marker_reports.model import Description, Region, ReportedMark
from nodulecad.dicom.values import text
from nodulecad.errors import NotAnalysableError

_NEXT_SLICE_MM = 5.1
_FLAT_MM = 0.05
_LENGTHS = ("diameter_mm", "long_axis_mm", "short_axis_mm")
_LARGEST_MM, _MOST_LESIONS = 100, 20
"""What a segment without a telling code may hold. An organ, or a tree of airways, is larger."""
_SAME_LESION_MM = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class PlacedMark:
    """In patient coordinates (LPS, mm).

    Attributes:
        points: (n, 3): of its shapes, or just its centre.
        normal: Of the slice, for an outline on a single one.
    """

    description: Description
    points: Floats
    frame_of_reference_uid: str | None
    normal: Floats | None = None

    @property
    def centre(self) -> Floats:
        return np.asarray((self.points.min(axis=0) + self.points.max(axis=0)) / 2)

    @property
    def reach(self) -> float:
        """From its centre to the farthest side of the box around it."""
        return float(np.ptp(self.points, axis=0).max() / 2)

    @property
    def size_mm(self) -> float:
        """0 where it states none."""
        sphere_mm = sphere_diameter(self.description.volume_mm3 or 0)
        return float(self.description.diameter_mm or self.description.long_axis_mm or sphere_mm)

    def marker(self) -> ListedMarker:
        x, y, z = self.centre.tolist()
        return ListedMarker.parse({"x": x, "y": y, "z": z, **self.description.model_dump()}, "a mark")


class Placer:
    """Places marks with a series' stored files, which are by instance UID."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        self._header, self._masks = cache(read_header), lru_cache(1)(Masks)

    def place(self, mark: ReportedMark) -> list[PlacedMark]:
        """One lesion, or each one that its segment holds. The error's message says why there is none."""
        if mark.regions:
            return [self._by_regions(mark)]
        if not mark.segments:
            raise NotAnalysableError("it has no usable coordinates")
        placed = []
        for segment in mark.segments:
            masks = self._masks(self._file(segment.instance_uid, "segmentation"))
            lesions = masks.lesions(segment.number)
            is_organ = len(lesions) > _MOST_LESIONS or any(each.extent_mm > _LARGEST_MM for each in lesions)
            if mark.is_unlabelled and is_organ:
                raise NotAnalysableError("it is too large or too scattered for a lesion")
            for rank, lesion in enumerate(lesions):
                # A size is that of the largest part, but a volume may be the sum of them all.
                sizes = dict.fromkeys(_LENGTHS) if rank else {}
                if len(lesions) > 1 or not mark.description.volume_mm3:
                    sizes["volume_mm3"] = lesion.volume_mm3
                placed.append(
                    PlacedMark(
                        description=mark.description.model_copy(update=sizes),
                        points=lesion.centre[None],
                        frame_of_reference_uid=masks.frame_of_reference_uid or None,
                    )
                )
        return placed

    def _by_regions(self, mark: ReportedMark) -> PlacedMark:
        """A follow-up may also be drawn on an earlier scan's slices, which are left out."""
        held = [each for each in mark.regions if not each.image_uid or each.image_uid in self._files]
        shapes = [self._in_patient(region) for region in held or mark.regions]
        frame_of_reference = shapes[0][1]
        points = np.concatenate([points for points, frame in shapes if frame == frame_of_reference])
        return PlacedMark(
            description=mark.description,
            points=points,
            frame_of_reference_uid=frame_of_reference,
            normal=_normal_if_flat(points),
        )

    def _in_patient(self, region: Region) -> tuple[Floats, str | None]:
        """The region's points, and their frame of reference."""
        points = np.array(region.points)
        if not region.image_uid:
            return points, region.frame_of_reference_uid
        if region.is_circle:
            radius = np.linalg.norm(points[-1] - points[0])
            points = points[0] + radius * np.array([[-1, 0], [0, -1], [1, 0], [0, 1]])
        header = self._header(self._file(region.image_uid, "slice"))
        # In a report, (0, 0) is the corner of the first pixel.
        placed = ImagePlane.of(header, region.frame).in_patient(points - 0.5)
        return placed, text(header, "FrameOfReferenceUID") or None

    def _file(self, instance_uid: str, kind: str) -> Path:
        if instance_uid not in self._files:
            raise NotAnalysableError(f"the {kind} that it is drawn on has not been received with this series")
        return self._files[instance_uid]


def joined_across_slices(marks: Sequence[PlacedMark]) -> list[PlacedMark]:
    """Outlines that lie over each other on neighbouring slices are of one lesion."""
    flat = [mark for mark in marks if mark.normal is not None]
    if len(flat) < 2:
        return list(marks)
    from scipy.sparse.csgraph import connected_components  # slow to import

    centres, reaches = np.array([mark.centre for mark in flat]), np.array([mark.reach for mark in flat])
    is_next = np.zeros((len(flat), len(flat)), bool)
    for row, mark in enumerate(flat):
        offsets = centres - centres[row]
        depths = np.abs(offsets @ mark.normal)
        sideways = np.sqrt(np.maximum((offsets**2).sum(axis=1) - depths**2, 0))
        is_next[row] = (
            (depths > _FLAT_MM) & (depths <= _NEXT_SLICE_MM) & (sideways <= np.maximum(reaches, reaches[row]))
        )
    count, lesion_of = connected_components(is_next, directed=False)
    stacks = ([flat[row] for row in np.flatnonzero(lesion_of == lesion)] for lesion in range(count))
    return [*(mark for mark in marks if mark.normal is None), *map(_joined, stacks)]


def without_repeats(earlier: Sequence[PlacedMark], later: Sequence[PlacedMark]) -> list[PlacedMark]:
    """The marks of two reports of one system. Of a lesion that is in both, the later one counts."""
    if not (earlier and later):
        return [*earlier, *later]
    centres = np.array([mark.centre for mark in later])
    kept = []
    for mark in earlier:
        offsets = centres - mark.centre
        is_same = np.linalg.norm(offsets, axis=1) <= max(_SAME_LESION_MM, mark.size_mm / 4)
        if mark.normal is not None:  # An outline on the next slice adds to the lesion.
            is_same &= np.abs(offsets @ mark.normal) <= _FLAT_MM
        if not is_same.any():
            kept.append(mark)
    return [*kept, *later]


def _joined(stack: Sequence[PlacedMark]) -> PlacedMark:
    """The highest score and the largest of each length. A volume stands only if every slice repeats it."""
    fields: dict[str, Any] = {}
    for mark in sorted(stack, key=lambda mark: mark.reach):
        fields |= mark.description.model_dump(exclude_none=True)
    for name in ("score", *_LENGTHS):
        fields[name] = max(
            filter(None, (getattr(mark.description, name) for mark in stack)), default=fields.get(name)
        )
    if len({mark.description.volume_mm3 for mark in stack} - {None}) > 1:
        fields["volume_mm3"] = None
    points = np.concatenate([mark.points for mark in stack])
    return replace(stack[0], description=Description(**fields), points=points)


def _normal_if_flat(points: Floats) -> Floats | None:
    """None unless the points span a plane and no more."""
    if len(points) < 3:
        return None
    offsets = points - points.mean(axis=0)
    directions = np.linalg.svd(offsets, full_matrices=False)[2]
    _, width, depth = np.ptp(offsets @ directions.T, axis=0)
    return np.asarray(directions[2]) if depth < _FLAT_MM < width else None
