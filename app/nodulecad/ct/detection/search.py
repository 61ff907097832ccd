"""The search of a series: lungs, candidates, a close look at each, and what could not be assessed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.detection.coverage import AxialChest, not_assessed
from nodulecad.ct.detection.finders import find_candidates
from nodulecad.ct.detection.inspection import inspect, is_within
from nodulecad.ct.detection.peaks import CtCandidates
from nodulecad.ct.detection.seams import join_passes, well_within
from nodulecad.ct.detection.searched import SeriesSearch
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.lists import ListedMarker, SystemList
from nodulecad.ct.lungs import Lungs, lungs_of
from nodulecad.ct.network_files import CALIBRATION_FILE, CT_FILES
from nodulecad.ct.volume import Volume, is_axial
from nodulecad.errors import NotAnalysableError
from nodulecad.model_files import digest, model_file

FORCED = "The search was forced: it did not look for lungs, or check that they are whole"

_FEWEST_INSPECTED, _MOST_INSPECTED = 8, 400
_INSPECTED_FROM_LOGIT = 0.0
_LEAST_ADDED_MM = 10.0
"""Of lung, for a further pass to be searched."""


def search_series(
    volumes: Sequence[Volume], *, force: bool = False, models: Path | None = None
) -> SeriesSearch:
    """Search the best axial stack, and any other that shows more of the lungs.

    Args:
        volumes: The series' stacks, best first.
        force: Search all of the best stack, whatever it shows.
        models: A folder of weights that replace the shipped ones.

    Raises:
        NotAnalysableError: No axial stack shows lungs.
    """
    unseen: tuple[str, ...]
    if force:
        candidates, unseen = search_volume(volumes[0], None, models), (FORCED,)
    else:
        chests = find_chests(volumes)
        in_each = [search_volume(chest.volume, chest.lungs, models) for chest in chests]
        candidates, unseen = join_passes(chests, in_each), not_assessed(chests)
    calibration = Calibration.parse(model_file(CALIBRATION_FILE, models).read_bytes(), CALIBRATION_FILE)
    candidates = candidates.take(np.argsort(-candidates.logits, kind="stable"))
    markers = (
        ListedMarker(x=x, y=y, z=z, score=score, diameter_mm=diameter)
        for (x, y, z), score, diameter in zip(
            candidates.centres.tolist(), calibration(candidates.logits), candidates.diameters, strict=True
        )
    )
    found = SystemList(name=OUR_SYSTEM, markers=tuple(markers))
    return SeriesSearch(found=found, not_assessed=unseen, forced=force, model=model_name(models))


def model_name(models: Path | None = None) -> str:
    """It changes whenever the weights do."""
    return f"ct-network-{digest(model_file(file, models) for file in CT_FILES)}"


def search_volume(volume: Volume, lungs: Lungs | None, models: Path | None = None) -> CtCandidates:
    """Best first, in patient coordinates. Without lungs the whole volume is searched."""
    found = find_candidates(volume, lungs.points if lungs else None, models)
    wanted = [
        is_within(volume, centre) and (not lungs or lungs.adjoin(centre, diameter))
        for centre, diameter in zip(found.centres, found.diameters, strict=True)
    ]
    found = found.take(np.array(wanted, np.bool_))
    found = found.take(np.argsort(-found.logits, kind="stable"))
    count = np.clip((found.logits > _INSPECTED_FROM_LOGIT).sum(), _FEWEST_INSPECTED, _MOST_INSPECTED)
    return inspect(volume, lungs, found.take(slice(count)), models)


def find_chests(volumes: Sequence[Volume]) -> list[AxialChest]:
    """The stacks to search, with their lungs. It raises as ``search_series`` does."""
    axial = [volume for volume in volumes if is_axial(volume.normal)]
    if not axial:
        raise NotAnalysableError("The slices are not axial")
    chests: list[AxialChest] = []
    for volume in axial:
        if chests and not not_assessed(chests):
            break
        if chests and volume.frame_of_reference_uid != chests[0].volume.frame_of_reference_uid:
            continue
        if lungs := lungs_of(volume):
            chest = AxialChest(volume, lungs)
            if not well_within(chests, np.add(chest.heights, (_LEAST_ADDED_MM, -_LEAST_ADDED_MM)), 0).all():
                chests.append(chest)
    if not chests:
        raise NotAnalysableError("The series shows no lungs")
    return chests
