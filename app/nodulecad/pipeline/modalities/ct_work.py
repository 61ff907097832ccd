"""Analysing one CT series' marker lists, our own among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from nodulecad import __version__
from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.analysis import analyse
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.fusion.learned_rule import LearnedRule
from nodulecad.ct.usable_lists import SeriesLists
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series.references import slice_references
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.pipeline.modalities.ct_expired import ExpiredSeries
from nodulecad.pipeline.modalities.ct_lists import ListSource, usable_lists
from nodulecad.pipeline.modalities.ct_search_work import OurList, read_volumes
from nodulecad.pipeline.modalities.outcome import Outcome, not_analysed
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.ct import CtResult
from nodulecad.results.wording import sentences


@dataclass(frozen=True, kw_only=True)
class Series:
    """Attributes:
    lists: Other systems', in order of arrival.
    files: The slices and reports, by instance UID.
    not_searched: Why our own detector has no list, if it was to have one.
    """

    identity: Identity
    lists: Sequence[ListSource]
    slices: Sequence[Path]
    files: Mapping[str, Path]
    expired: ExpiredSeries | None = None
    ours: OurList | None = None
    not_searched: Outcome | None = None


def analyse_series(
    series: Series, calibrations: Mapping[str, Calibration], rule: LearnedRule | None
) -> Outcome:
    start = perf_counter()
    volumes: list[Volume] = []
    notes: list[str] = []
    try:
        volumes, notes = read_volumes(series.slices) if series.slices else ([], [])
    except (NotAnalysableError, InvalidInputError) as error:
        notes.append(f"Nothing was measured. {error}")
    decoded = perf_counter()
    first = Identity.from_header(read_header(series.slices[0])) if series.slices else None
    expired = series.expired
    in_frame = first or (expired.result if expired else None)
    held = replace(
        series.identity, frame_of_reference_uid=in_frame.frame_of_reference_uid if in_frame else ""
    )
    scales = {**calibrations, **(rule.calibrations if rule else {})}
    ours = series.ours
    usable = usable_lists(series.lists, series.files, held, scales, ours.found if ours else None)
    if expired and (not usable.has_votes or expired.could_only_lose(usable.lists)):
        return expired.unchanged()
    if not usable.has_votes:
        return _without_votes(usable, series.not_searched)
    lists = usable.lists
    set_aside = usable.set_aside
    notes += [*set_aside, *usable.notes]
    if series.not_searched:
        notes.append(_without_our_vote(series.not_searched.result))
        if series.not_searched.result.status is Conclusion.FAILED:
            set_aside += (notes[-1],)
    patient = series.identity
    earlier = expired.candidates if expired else ()
    analysis = analyse(
        lists,
        calibrations,
        rule,
        age=patient.age_years,
        sex=patient.sex,
        volumes=volumes,
        earlier=earlier,
        detector=ours.model if ours else None,
        partly_searched=bool(ours and ours.not_assessed),
    )
    if expired:
        analysis = expired.with_lost_findings(analysis)

    frame = next((each.frame_of_reference_uid for each in lists[::-1] if each.frame_of_reference_uid), None)
    frame = frame or held.frame_of_reference_uid
    unknown = [
        *([] if first or expired or patient.patient_id else ["the patient's ID"]),
        *([] if frame else ["the frame of reference"]),
    ]
    images = slice_references(first, volumes) if first else ()
    if expired:  # The PACS still has them.
        images = tuple(dict.fromkeys((*expired.result.images, *images)))
    obstacle = (
        f"Waiting for {' and '.join(unknown)}: send the CT series, or a list with them" if unknown else None
    )
    result = CtResult.of(analysis, frame or "", images)
    if ours:
        result = replace(result, not_assessed=ours.not_assessed, forced=ours.forced)
    return Outcome(
        result=result.with_set_aside(set_aside),
        suspicion=max((finding.nodule_score for finding in analysis.findings), default=0.0),
        candidates=[finding.model_dump(mode="json") for finding in analysis.findings],
        details=analysis.model_dump(mode="json", exclude={"findings"}) | {"notes": [*notes, *analysis.notes]},
        seconds={"decode_ct": decoded - start, "fuse_and_measure": perf_counter() - decoded},
        obstacle=obstacle,
    )


def _without_our_vote(search: Result) -> str:
    verb = "failed" if search.status is Conclusion.FAILED else "was skipped"
    return sentences(
        [f"The search by {OUR_SYSTEM} {verb}, so only other systems' marks count", search.reason or ""]
    )


def _without_votes(usable: SeriesLists, not_searched: Outcome | None) -> Outcome:
    """Nobody awaits an answer to objects that turn out to mark no nodule."""
    if not_searched and not usable.set_aside:
        return not_searched
    status = Conclusion.FAILED if usable.set_aside else Conclusion.SKIPPED
    reason = sentences(["No usable marker list was received", *usable.set_aside, *usable.notes])
    return not_analysed(status, reason, f"nodulecad-{__version__}", expected=bool(usable.set_aside))
