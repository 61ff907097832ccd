"""CT: a series and its marker lists are one input, which is analysed once its slices have stopped coming."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.ct.analysis import rule_name
from nodulecad.ct.lists import MarkerList
from nodulecad.dicom.previews import slice_png
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.errors import NodulecadError, UnavailableError
from nodulecad.messages.marks import Mark, ct_marks
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.intake.patients import identity_of, is_other_patient, patient_fields
from nodulecad.pipeline.modalities.base import Modality, Outcomes, PictureRequest
from nodulecad.pipeline.modalities.ct_choice import is_rival, settle_choice
from nodulecad.pipeline.modalities.ct_expired import ExpiredSeries
from nodulecad.pipeline.modalities.ct_lists import ListSource, stored_source
from nodulecad.pipeline.modalities.ct_search import (
    PASSED_OVER_FOR,
    OurVote,
    StudySearch,
    seconds_until_quiet,
    trial_vote,
)
from nodulecad.pipeline.modalities.ct_work import Series, analyse_series
from nodulecad.pipeline.modalities.outcome import Outcome, failure_of
from nodulecad.pipeline.priors.comparing import with_priors
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.ct import CtResult
from nodulecad.results.stored import from_stored
from nodulecad.settings import Settings
from nodulecad.storage.cad_systems import calibrations, learned_rule
from nodulecad.storage.ct_series import slice_files
from nodulecad.storage.marker_lists import has_lists, lists_of
from nodulecad.storage.searches import search_of, searched_series
from nodulecad.storage.studies import instances_of
from nodulecad.storage.tables import Input, JsonObject, Status, StoredAnalysis, StoredList, now


class CtModality(Modality):
    def is_scan(self, row: Input) -> bool:
        return row.held or self.has_images(row)

    def seconds_until_ready(self, runtime: Runtime, session: Session, row: Input) -> float:
        """DICOM has no way to say that a series or a study is complete, so a pause has to stand for it."""
        if row.search_at:
            rivals = [each for each, _ in searched_series(session, row.study_id) if is_rival(each, row)]
            return seconds_until_quiet(runtime, rivals)
        if row.sliced_at is None or row.sliced_at > now():  # The clock may have been set back.
            return 0
        return runtime.settings.series_quiet_seconds - (now() - row.sliced_at).total_seconds()

    def can_analyse(self, session: Session, row: Input) -> bool:
        stored = search_of(session, row.id)
        is_searchable = row.search_at and ((stored and stored.found) or slice_files(session, row.id))
        return bool(is_searchable) or has_lists(session, row.id)

    def prepare_again(self, runtime: Runtime, session: Session, row: Input) -> None:
        if not runtime.settings.ct_detection or not slice_files(session, row.id):
            return
        row.search_at = row.search_at or row.sliced_at
        if stored := search_of(session, row.id):
            stored.check_weights = True
            if not stored.found:  # What failed, or was not found to be a chest, is looked at afresh.
                stored.slices_digest = ""

    def settle(self, session: Session, row: Input, outcome: Outcome) -> Sequence[Input]:
        was_passed_over = (
            bool(outcome.details[PASSED_OVER_FOR]) if PASSED_OVER_FOR in outcome.details else None
        )
        return settle_choice(session, row, was_passed_over=was_passed_over) if row.search_at else ()

    def analyse(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> Outcomes:
        return with_priors(runtime, pool, row, self._alone(runtime, pool, row, urgent=urgent), urgent=urgent)

    def _alone(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> Outcomes:
        vote = StudySearch(runtime, pool, row, urgent=urgent).vote() if row.search_at else OurVote()
        return self._fused(runtime, pool, row, vote, urgent=urgent)

    def try_model(self, runtime: Runtime, pool: WorkerPool, row: Input, settings: Settings) -> Outcome:
        """Its list is fused with the other systems', as the present one is."""
        vote = trial_vote(runtime, pool, row, settings.models_dir)
        return self._fused(runtime, pool, row, vote, urgent=False).shown

    def detector_of(self, session: Session, row: Input, analysis: StoredAnalysis) -> str | None:
        stored = search_of(session, row.id)
        if stored is None or not (stored.chosen or row.forced or row.sent_review):
            return None
        return str(stored.found["model"]) if stored.found else analysis.model if stored.failure else None

    def has_expired(self, session: Session, row: Input) -> bool:
        stored = search_of(session, row.id)
        return self.has_images(row) and (bool(stored and stored.expired) or not slice_files(session, row.id))

    def _fused(
        self, runtime: Runtime, pool: WorkerPool, row: Input, vote: OurVote, *, urgent: bool
    ) -> Outcomes:
        with runtime.database.reading() as session:
            files = {each.uid: runtime.files.path(each.file) for each in instances_of(session, row.id)}
            stored = lists_of(session, row.id)
            reports = {each.instance_uid for each in stored}
            slices = [file for uid, file in files.items() if uid not in reports]
            lists = [_source(row, each, files) for each in stored]
            released = [source for source, each in zip(lists, stored, strict=True) if not each.trial]
            with_all = _work(session, row, lists, slices, files, vote, with_trials=True)
            with_released = _work(session, row, released, slices, files, vote, with_trials=False)
        noted = vote.noted_in if row.search_at else lambda outcome: outcome
        delivered = pool.run(with_released, urgent=urgent) if released or vote.listed else vote.instead
        if delivered and len(released) == len(lists):
            delivered = noted(delivered)
            return Outcomes(shown=delivered, delivered=delivered)
        try:
            shown = pool.run(with_all, urgent=urgent)
        except UnavailableError:
            raise
        except NodulecadError as error:  # A trial list must not take a delivered result down with it.
            shown = failure_of(error)
        return Outcomes(shown=noted(shown), delivered=delivered)

    def failed(self, session: Session, row: Input, failure: Outcome) -> Outcomes:
        # A list without images or a patient ID gives nothing to file a report under.
        can_be_filed = self.has_images(row) or "patient_id" in row.identity
        lists, search = lists_of(session, row.id), search_of(session, row.id)
        has_our_vote = bool(search and search.found)
        failure = replace(failure, only_to_replace=not (can_be_filed and (lists or has_our_vote)))
        is_trial = lists and all(each.trial for each in lists) and not has_our_vote
        return Outcomes(shown=failure, delivered=None if is_trial else failure)

    def has_images(self, row: Input) -> bool:
        return row.sliced_at is not None

    def is_unanswered(self, session: Session, row: Input) -> bool:
        return row.status in (Status.STORED, Status.SKIPPED) and row.is_chest is not False

    def marker_fields(self, row: Input, candidate: JsonObject) -> JsonObject:
        return candidate | {"kind": "ct", "series_uid": row.uid}

    def report_formats(self, wanted: Sequence[str]) -> Sequence[str]:
        """The forms that cannot place a point in a patient give way to the one that can."""
        flat = (ReportFormat.CHEST_CAD, ReportFormat.GSPS)
        return list(dict.fromkeys(ReportFormat.TID1500 if form in flat else form for form in wanted))

    def stored_result(self, content: JsonObject) -> CtResult:
        return from_stored(CtResult, content)

    def marks(self, content: JsonObject) -> Sequence[Mark]:
        return ct_marks(self.stored_result(content))

    def report_sources(self, session: Session, row: Input) -> Sequence[str]:
        return [each.file for each in instances_of(session, row.id)]

    def picture(self, file: Path, request: PictureRequest) -> Callable[[], bytes]:
        return partial(slice_png, file, request.x, request.y, request.radius_px, request.frame)


def _source(row: Input, stored: StoredList, files: Mapping[str, Path]) -> ListSource:
    source = stored_source(stored.document, files.get(stored.instance_uid or ""))
    if source is None or isinstance(source, Path):
        return source
    # After a correction, the age and risk factors that came with the list are somebody else's.
    is_outdated = is_other_patient(row.identity, patient_fields(source.patient))
    return source.model_copy(update={"patient": None}) if is_outdated else source


def _work(
    session: Session,
    row: Input,
    lists: Sequence[ListSource],
    slices: Sequence[Path],
    files: Mapping[str, Path],
    vote: OurVote,
    *,
    with_trials: bool,
) -> Callable[[], Outcome]:
    expired = ExpiredSeries.find(session, row, files, with_trials=with_trials) if row.sliced_at else None
    series = Series(
        identity=identity_of(row),
        lists=lists,
        slices=slices,
        files=files,
        expired=expired,
        ours=vote.listed,
        not_searched=vote.instead,
    )
    rule = rule_name([each for each in lists if isinstance(each, MarkerList)])
    return partial(analyse_series, series, calibrations(session), learned_rule(session, rule))
