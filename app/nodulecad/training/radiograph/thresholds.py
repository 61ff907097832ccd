"""Measuring a method's operating points on normal images that it was not trained on."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nodulecad.datasets import Case, Group
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.progress import progress
from nodulecad.radiograph.detection import Detector, save_operating_points
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.operating_points import OperatingPoints

_FEWEST_NORMALS = 20


def set_aside_normals(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """The cases to train on, and normal ones of other patients to measure operating points on.

    The latter are the split ``calibration``, or else every third patient who has normal images only.
    The splits ``valid`` and ``test`` are in neither.
    """
    cases = [case for case in cases if case.split not in ("valid", "test")]
    patients = {case.patient for case in cases if case.split == "calibration"}
    if not patients:
        unwell = {case.patient for case in cases if case.group is not Group.NORMAL}
        patients = set(sorted({case.patient for case in cases} - unwell)[::3])
    normals = [case for case in cases if case.patient in patients and case.group is Group.NORMAL]
    if len(normals) < _FEWEST_NORMALS:
        raise InvalidInputError(
            f"Operating points need {_FEWEST_NORMALS} normal images that are not trained on, and there are "
            f"{len(normals)}. List normal images (an empty box) of at least {3 * _FEWEST_NORMALS} patients"
        )
    return [case for case in cases if case.patient not in patients], normals


def measure_operating_points(method: Method, normals: Sequence[Case], models: Path) -> OperatingPoints:
    """Run the weights in ``models`` on the images, and write the result beside them."""
    detector = Detector(method, models, rated=False)
    scores = []
    for case in progress(normals, "Operating points"):
        with suppress(NotAnalysableError):
            scores.append([marker.score for marker in detector.detect(case.read()).markers])
    if not scores:
        raise InvalidInputError("Operating points need normal frontal chest images, and there are none")
    points = OperatingPoints.measure(scores)
    save_operating_points(points, method, models)
    return points
