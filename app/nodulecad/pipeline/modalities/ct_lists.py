"""A series' stored lists, reports and segmentations as the lists that can be fused."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.lists import MarkerList, SystemList
from nodulecad.ct.usable_lists import SeriesLists, set_aside_unusable
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.marker_reports.gathering import gather
from nodulecad.dicom.marker_reports.model import MarkerReport
from nodulecad.dicom.marker_reports.reading import read_marker_report
from nodulecad.errors import InvalidInputError, NotAnalysableError

ListSource = MarkerList | MarkerReport | Path | None
"""Release 0.1.0 kept a report as a list, or only as its file. None is one whose file has been deleted."""


def stored_source(document: Mapping[str, Any] | None, file: Path | None) -> ListSource:
    """``file`` is that of the report which a stored list came in, while we hold it."""
    if document and "marks" in document:
        return MarkerReport.parse(document, "A stored report")
    return file or (MarkerList.parse(document, "A stored list") if document else None)


def usable_lists(
    sources: Sequence[ListSource],
    files: Mapping[str, Path],
    series: Identity,
    calibrations: Mapping[str, Calibration],
    ours: SystemList | None = None,
) -> SeriesLists:
    """What cannot be used is set aside with its reason, and never fails the rest.

    Args:
        sources: In order of arrival.
        files: The series' slices and segmentations, by instance UID.
        series: Its frame of reference is that of the slices, if there are any.
        ours: Our own detector's list. No other may go by its name.
    """
    received, unread = [], []
    for source in sources:
        if source is None:
            unread.append("A report was set aside: it marks slices, and has been deleted with them.")
            continue
        try:
            received.append(read_marker_report(read_header(source)) if isinstance(source, Path) else source)
        except (InvalidInputError, NotAnalysableError) as error:
            unread.append(f"A report was set aside. {error}.")
    gathered = gather(received, files, series)
    lists = [
        each.model_copy(update={"systems": tuple(map(_as_foreign, each.systems))}) for each in gathered.lists
    ]
    if ours:
        lists.append(MarkerList.model_construct(study_uid=series.study_uid, systems=(ours,)))
    gathered = replace(gathered, lists=tuple(lists), set_aside=(*unread, *gathered.set_aside))
    return set_aside_unusable(gathered, calibrations, series.frame_of_reference_uid)


def _as_foreign(system: SystemList) -> SystemList:
    is_namesake = system.name.casefold() == OUR_SYSTEM
    return system.model_copy(update={"name": f"{system.name} (sent in)"}) if is_namesake else system
