"""Analysing one CT series' marker lists, our own among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.analysis import analyse
from nodulecad.ct.detection.searched import SeriesSearch
from nodulecad.ct.findings import Analysis
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.fusion.learned_rule import LearnedRule
from nodulecad.ct.lists import MarkerList
from nodulecad.ct.usable_lists import SeriesLists
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series.references import slice_references
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.pipeline.modalities.ct_expired import ExpiredSeries
from nodulecad.pipeline.modalities.ct_lists import ListSource, usable_lists
from nodulecad.pipeline.modalities.ct_search_work import read_volumes
from nodulecad.pipeline.modalities.outcome import NO_MODEL, Outcome, not_analysed
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.ct import CtResult
from nodulecad.results.references import ImageReference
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
    ours: SeriesSearch | None = None
    not_searched: Outcome | None = None


def analyse_series(
    series: Series, calibrations: Mapping[str, Calibration], rule: LearnedRule | None
) -> Outcome:
    start = perf_counter()
    volumes, reading_notes = _volumes(series.slices)
    decoded = perf_counter()
    first_slice = Identity.from_header(read_header(series.slices[0])) if series.slices else None
    expired, ours = series.expired, series.ours
    in_frame = first_slice or (expired.result if expired else None)
    slices_frame = in_frame.frame_of_reference_uid if in_frame else ""
    usable = usable_lists(
        series.lists,
        series.files,
        replace(series.identity, frame_of_reference_uid=slices_frame),
        {**calibrations, **(rule.calibrations if rule else {})},
        ours.found if ours else None,
    )
    if expired and (not usable.has_votes or expired.could_only_lose(usable.lists)):
        return expired.unchanged()
    if not usable.has_votes:
        return _without_votes(usable, series.not_searched)

    analysis = _fused(series, usable.lists, calibrations, rule, volumes)
    frames = (each.frame_of_reference_uid for each in reversed(usable.lists))
    frame = next(filter(None, frames), slices_frame)
    result = CtResult.of(analysis, frame, _cited_slices(first_slice, volumes, expired))
    if ours:
        result = replace(result, not_assessed=ours.not_assessed, forced=ours.forced)
    set_aside, list_notes = _left_out(usable, series.not_searched)
    notes = [*reading_notes, *list_notes, *analysis.notes]
    return Outcome(
        result=result.with_set_aside(set_aside),
        suspicion=max((finding.nodule_score for finding in analysis.findings), default=0.0),
        candidates=[finding.model_dump(mode="json") for finding in analysis.findings],
        details=analysis.model_dump(mode="json", exclude={"findings"}) | {"notes": notes},
        seconds={"decode_ct": decoded - start, "fuse_and_measure": perf_counter() - decoded},
        obstacle=_obstacle(series, frame),
    )


def _volumes(slices: Sequence[Path]) -> tuple[list[Volume], list[str]]:
    """With notes on what was left out. Lists are fused even if the slices cannot be read."""
    try:
        return read_volumes(slices) if slices else ([], [])
    except (NotAnalysableError, InvalidInputError) as error:
        return [], [f"Nothing was measured. {error}"]


def _fused(
    series: Series,
    lists: Sequence[MarkerList],
    calibrations: Mapping[str, Calibration],
    rule: LearnedRule | None,
    volumes: Sequence[Volume],
) -> Analysis:
    expired, ours = series.expired, series.ours
    analysis = analyse(
        lists,
        calibrations,
        rule,
        age=series.identity.age_years,
        sex=series.identity.sex,
        volumes=volumes,
        earlier=expired.candidates if expired else (),
        detector=ours.model if ours else None,
        partly_searched=bool(ours and ours.not_assessed),
    )
    return expired.with_lost_findings(analysis) if expired else analysis


def _cited_slices(
    first_slice: Identity | None, volumes: Sequence[Volume], expired: ExpiredSeries | None
) -> tuple[ImageReference, ...]:
    """Those that have expired here count too, since the PACS still has them."""
    held = slice_references(first_slice, volumes) if first_slice else ()
    return tuple(dict.fromkeys((*expired.result.images, *held))) if expired else held


def _left_out(usable: SeriesLists, not_searched: Outcome | None) -> tuple[tuple[str, ...], list[str]]:
    """What may have hidden a nodule, and all the notes on the lists."""
    notes = [*usable.set_aside, *usable.notes]
    if not_searched is None:
        return usable.set_aside, notes
    note = _without_our_vote(not_searched.result)
    has_failed = not_searched.result.status is Conclusion.FAILED
    return (*usable.set_aside, note) if has_failed else usable.set_aside, [*notes, note]


def _obstacle(series: Series, frame_of_reference_uid: str) -> str | None:
    """Why no report can be written yet."""
    is_known = {
        "the patient's ID": series.slices or series.expired or series.identity.patient_id,
        "the frame of reference": frame_of_reference_uid,
    }
    unknown = " and ".join(name for name, known in is_known.items() if not known)
    return f"Waiting for {unknown}: send the CT series, or a list with them" if unknown else None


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
    return not_analysed(status, reason, NO_MODEL, expected=bool(usable.set_aside))
