"""Radiographs brought to the standard field once, for the network to train on many times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.datasets import Case, Group
from nodulecad.errors import NotAnalysableError
from nodulecad.evaluation.boxes import Box
from nodulecad.parallel import map_on_all_cores
from nodulecad.radiograph.chest import find_chest
from nodulecad.radiograph.geometry import Affine, magnification, resample, scaling, transform
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import LUNGS_SIZE, Lungs
from nodulecad.radiograph.network.close_ups import FINE_PX
from nodulecad.radiograph.network.planes import FIELD_PX
from nodulecad.radiograph.network.thorax import search_region
from nodulecad.radiograph.network.tone import usual_tone
from nodulecad.training.radiograph.cache import Parts, cached, pack, unpack

STORED_PX = 416
BLACK, LEVELS_PER_GREY = -0.25, 170
"""A stored level is ``(grey - BLACK) * LEVELS_PER_GREY``."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Field:
    """One image's field, in the usual tone.

    Attributes:
        levels: (416, 416).
        packed_fine: The same at (768, 768), for ``unpack``.
        lesions: (n, 3): x, y and diameter in field mm of the real lesions whose place is known.
        cleared: The same for what is known to be no lesion.
        complete: There is no other lesion, so everything else may be learnt as normal.
        diseased: It shows other disease, such as pneumonia or an effusion.
    """

    name: str
    patient: str
    levels: NDArray[np.uint8]
    packed_fine: NDArray[np.uint8]
    lungs: Lungs
    lesions: NDArray[np.float64]
    cleared: NDArray[np.float64]
    complete: bool
    diseased: bool

    def at_network_size(self) -> tuple[Picture, Picture]:
        """The picture, and how far each of its pixels is lung."""
        shape = FIELD_PX, FIELD_PX
        levels = cv2.resize(self.levels.astype(np.float32), shape, interpolation=cv2.INTER_CUBIC)
        return to_grey(levels), resample(self.lungs > 0, scaling(LUNGS_SIZE / FIELD_PX), shape)

    def in_fine_detail(self) -> Picture:
        return to_grey(unpack(self.packed_fine).astype(np.float32))


def to_grey(levels: NDArray[Any]) -> Picture:
    return np.asarray(levels / LEVELS_PER_GREY + BLACK, np.float32)


def read_fields(
    cases: Sequence[Case],
    models: Path | None = None,
    *,
    cache: Path | None = None,
    cleared: Mapping[str, Sequence[Box]] | None = None,
) -> list[Field]:
    """Images in which no frontal chest is found are left out. One with boxes may hold unboxed lesions.

    Args:
        cache: A folder that keeps each image's field under the image's name, for the next run.
        cleared: By an image's name, boxes around what is no lesion.
    """
    packed = map_on_all_cores(partial(_cached_field, models, cache), cases, "Reading")
    return [
        Field(
            name=case.name,
            patient=case.patient,
            levels=unpack(parts["picture"]),
            packed_fine=parts["fine"],
            lungs=unpack(parts["lungs"]),
            lesions=_circles(case.boxes, parts["from_stored"]),
            cleared=_circles((cleared or {}).get(case.name, ()), parts["from_stored"]),
            complete=case.group in (Group.NORMAL, Group.OTHER),
            diseased=case.group is Group.OTHER,
        )
        for case, parts in zip(cases, packed, strict=True)
        if parts
    ]


def _cached_field(models: Path | None, cache: Path | None, case: Case) -> Parts:
    return cached(cache, case.name, partial(_field_parts, models, case))


def _field_parts(models: Path | None, case: Case) -> Parts:
    try:
        chest = find_chest(case.read(), models)
    except NotAnalysableError:
        return {}
    picture, fine = (usual_tone(chest.sample(px), search_region(chest.lungs)) for px in (STORED_PX, FINE_PX))
    origin, *axes = chest.from_stored([(0, 0), (1, 0), (0, 1)])
    return {
        "picture": pack((picture - BLACK) * LEVELS_PER_GREY, quality=94),
        "fine": pack((fine - BLACK) * LEVELS_PER_GREY, quality=96),
        "lungs": pack(chest.lungs),
        "from_stored": np.vstack([np.column_stack([*(axes - origin), origin]), (0, 0, 1)]),
    }


def _circles(boxes: Sequence[Box], from_stored: Affine) -> NDArray[np.float64]:
    circles = [
        (*transform(from_stored, box.centre), np.sqrt(box.width * box.height) * magnification(from_stored))
        for box in boxes
    ]
    return np.reshape(circles, (-1, 3))
