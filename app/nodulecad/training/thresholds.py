"""Measuring a method's operating points on normal images that it was not trained on."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.progress import progress
from nodulecad.radiograph.chest import find_chest
from nodulecad.radiograph.detection import load_finder, operating_points_name
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.training.datasets import Case


def measure_operating_points(method: Method, normals: Sequence[Case], models: Path) -> OperatingPoints:
    """Run the weights in ``models`` on the images, and write the result beside them."""
    finder = load_finder(method, models)
    scores = []
    for case in progress(normals, "Operating points"):
        with suppress(NotAnalysableError):
            chest = find_chest(case.read(), models)
            found = finder.find(chest)
            scores.append(found.scores[chest.shows(found.centres)])
    if not scores:
        raise InvalidInputError("Operating points need normal frontal chest images, and there are none")
    points = OperatingPoints.measure(scores)
    points.save(models / operating_points_name(method))
    return points
