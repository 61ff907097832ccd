"""One radiograph in, its markers out. The service and the command line both come through here."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from nodulecad.errors import ConfigurationError, NotAnalysableError, OtherWeightsError
from nodulecad.logs import event
from nodulecad.model_files import digest, load_network, model_file
from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import FIELD_MM, Chest, assume_chest, find_chest
from nodulecad.radiograph.coverage import BlindSpot, blind_spots
from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.location import orientation, sides, sides_are_known, zones
from nodulecad.radiograph.lung_fields import LUNGS_FILE, bounds
from nodulecad.radiograph.markers import Detection, LungSegmenter, Marker, Method
from nodulecad.radiograph.network.method import NetworkMethod
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.radiograph.scale_space.active_shape_model import SHAPE_MODEL_FILE, with_shape_model_lungs
from nodulecad.radiograph.scale_space.candidate_segmentation import outline
from nodulecad.radiograph.scale_space.method import ScaleSpaceMethod
from nodulecad.radiograph.view import VIEW_FILE

_Choice = TypeVar("_Choice", bound=StrEnum)
_ADULT_THORAX_MM = (190.0, 450.0)
"""Spacing that makes the lungs together narrower or wider than this is wrong, and counts as absent."""


class Finder(Protocol):
    """A method of finding nodules, and the files that hold its weights."""

    @property
    def files(self) -> tuple[Path, ...]: ...

    def find(self, chest: Chest) -> Candidates: ...


def resolve(method: Method | str) -> Method:
    """The method that ``default`` stands for."""
    method = _choice(Method, method)
    return Method.NETWORK if method is Method.DEFAULT else method


def _choice(choices: type[_Choice], name: str) -> _Choice:
    try:
        return choices(name)
    except ValueError:
        raise ConfigurationError(f"{name!r} is none of {', '.join(choices)}") from None


def load_finder(method: Method | str, models: Path | None) -> Finder:
    return NetworkMethod(models) if resolve(method) is Method.NETWORK else ScaleSpaceMethod(models)


def operating_points_name(method: Method | str) -> str:
    return f"{resolve(method)}.operating-points.json"


def save_operating_points(points: OperatingPoints, method: Method | str, models: Path) -> None:
    """Write them into the folder whose weights they were measured with, and name those weights."""
    weights = _weights_digest(load_finder(method, models).files)
    replace(points, weights=weights).save(models / operating_points_name(method))


def _weights_digest(files: Iterable[Path]) -> str:
    return digest(files, release="")


def _load_operating_points(file: Path, finder: Finder) -> OperatingPoints:
    """Points that name no weights, as an earlier release wrote them, are for those that lie beside them."""
    points = OperatingPoints.load(file)
    beside = tuple(model_file(each.name, file.parent) for each in finder.files)
    if points.weights is None and beside == finder.files:
        if all(each.parent != file.parent for each in beside):
            event(f"{file} does not say which weights it was measured for", logging.WARNING)
    elif (points.weights or _weights_digest(beside)) != _weights_digest(finder.files):
        raise OtherWeightsError(
            f"The operating points in {file} were measured for other weights than {finder.files[0]}. "
            "Measure them again with `nodulecad operating-points`"
        )
    return points


class Detector:
    """A method with its weights loaded. ``models`` need hold only the files that it replaces.

    One that is not ``rated`` needs no operating points, and shows every candidate. It is for measuring them.
    """

    def __init__(
        self,
        method: Method | str = Method.DEFAULT,
        models: Path | None = None,
        *,
        lungs: LungSegmenter | str = LungSegmenter.LEARNED,
        outlines: bool = False,
        rated: bool = True,
    ) -> None:
        self._models = models
        self._lungs = _choice(LungSegmenter, lungs)
        self._outlines = outlines
        self._finder = load_finder(method, models)
        points = model_file(operating_points_name(method), models)
        self.operating_points = (
            _load_operating_points(points, self._finder) if rated else OperatingPoints.measure([[]])
        )
        files = [model_file(VIEW_FILE, models), model_file(LUNGS_FILE, models), points, *self._finder.files]
        if self._lungs is LungSegmenter.SHAPE_MODEL:
            files.append(model_file(SHAPE_MODEL_FILE, models))
        self.model = f"{resolve(method)}-{digest(files)}"
        self._files = files

    def load(self) -> None:
        """Load the networks now, rather than for the first image."""
        for file in self._files:
            if file.suffix == ".onnx":
                load_network(file)

    def detect(self, radiograph: Radiograph, *, force: bool = False) -> Detection:
        """Raises ``NotAnalysableError`` where the picture shows no frontal chest, unless it is forced."""
        try:
            chest, overruled = find_chest(radiograph, self._models), None
        except NotAnalysableError as refusal:
            if not force:
                raise
            chest, overruled = assume_chest(radiograph, self._models), str(refusal)
        unseen = () if overruled else blind_spots(chest)
        sides_known = sides_are_known(radiograph, chest)
        if self._lungs is LungSegmenter.SHAPE_MODEL and not overruled:
            chest = with_shape_model_lungs(chest, self._models)
        found = self._finder.find(chest)
        found = found.take(chest.shows(found.centres))
        found = found.take(np.argsort(-found.scores, kind="stable"))
        markers = self._markers(radiograph, chest, found, unseen, sides_known)
        return Detection(
            model=self.model,
            markers=markers,
            suspicion=markers[0].score if markers else 0.0,
            not_assessed=tuple(spot.sentence(sides_known=sides_known) for spot in unseen),
            overruled=overruled,
            orientation=None if overruled else orientation(chest, sides_known=sides_known),
        )

    def _markers(
        self,
        radiograph: Radiograph,
        chest: Chest,
        found: Candidates,
        unseen: tuple[BlindSpot, ...],
        sides_known: bool,
    ) -> tuple[Marker, ...]:
        centres = chest.to_stored(found.centres).round(1).tolist()
        diameters = (found.diameters * chest.stored_px_per_mm).tolist()
        rates = self.operating_points.false_marks(found.scores).tolist()
        spacing = _column_spacing(radiograph, chest)
        side, zone = sides(chest, found.centres), zones(chest, found.centres, [spot.part for spot in unseen])
        outlines = self._trace(chest, found)
        return tuple(
            Marker(
                x=centres[i][0],
                y=centres[i][1],
                diameter_px=round(diameters[i], 1),
                diameter_mm=None if spacing is None else round(diameters[i] * spacing, 1),
                diameter_at=None if spacing is None else radiograph.spacing_at,
                score=round(float(found.scores[i]), 6),
                false_marks_per_image=rates[i],
                side=side[i] if sides_known else None,
                zone=zone[i],
                outline=outlines[i],
            )
            for i in range(len(found))
        )

    def _trace(self, chest: Chest, found: Candidates) -> list[tuple[tuple[float, float], ...] | None]:
        if not self._outlines:
            return [None] * len(found)
        outlines = chest.to_stored(outline(chest, found)).round(1).tolist()
        return [tuple((x, y) for x, y in points) for points in outlines]


def _column_spacing(radiograph: Radiograph, chest: Chest) -> float | None:
    if radiograph.spacing_mm is None:
        return None
    spacing = radiograph.spacing_mm[1]
    thorax_mm = bounds(chest.lungs)[2] * FIELD_MM * chest.stored_px_per_mm * spacing
    return spacing if _ADULT_THORAX_MM[0] <= thorax_mm <= _ADULT_THORAX_MM[1] else None
