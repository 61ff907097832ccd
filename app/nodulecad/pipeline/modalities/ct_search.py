"""Our own detector's part in a series' analysis: appraise the study's series, choose one, and search it.

Each step's result is stored with a digest of the slices, so that no job repeats another's work.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from nodulecad.ct.detection.searched import SeriesSearch
from nodulecad.ct.lists import Document
from nodulecad.ct.series_choice import Appraisal
from nodulecad.dicom.triage import child_skip_reason
from nodulecad.errors import NodulecadError, NotReadyError, UnavailableError
from nodulecad.logs import describe
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.ct_choice import Contender, best_for, is_rival, passed_over
from nodulecad.pipeline.modalities.ct_search_work import appraise, search, weights_name
from nodulecad.pipeline.modalities.outcome import NO_MODEL, Outcome, not_analysed
from nodulecad.pipeline.models.choice import analysis_settings
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.base import Conclusion
from nodulecad.storage.ct_series import slice_files
from nodulecad.storage.marker_lists import has_lists
from nodulecad.storage.searches import search_of, searched_series
from nodulecad.storage.studies import lock_input
from nodulecad.storage.tables import Input, StoredSearch, now

PASSED_OVER_FOR = "passed_over_for"
"""Among an analysis's details."""

_FURTHER_PAUSES = 2
"""Of SERIES_QUIET_SECONDS, for the rest of a series or a better one, before an incomplete one is searched."""
_EXPIRED = "The slices have expired, and cannot be searched"


@dataclass(frozen=True, kw_only=True)
class OurVote:
    """Our list, or else why there is none.

    Attributes:
        instead: The series' outcome, unless another system has a list for it.
        passed_over_for: The UID of the series that answers for the study.
    """

    listed: SeriesSearch | None = None
    instead: Outcome | None = None
    passed_over_for: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)

    def noted_in(self, outcome: Outcome) -> Outcome:
        details = outcome.details | {PASSED_OVER_FOR: self.passed_over_for, "forced": outcome.result.forced}
        return replace(outcome, details=details, seconds=self.seconds | outcome.seconds)


def seconds_until_quiet(runtime: Runtime, rows: Sequence[Input], further_pauses: int = 0) -> float:
    """A time more than one pause ahead was set before the clock was set back, and is ignored."""
    pause = runtime.settings.series_quiet_seconds
    ahead = [(row.search_at - now()).total_seconds() for row in rows if row.search_at]
    return max((each + further_pauses * pause for each in ahead if each <= pause), default=0)


class StudySearch:
    """The work of one job. No transaction is open while a child process works."""

    def __init__(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> None:
        self._runtime, self._pool, self._row, self._urgent = runtime, pool, row, urgent
        self._seconds: dict[str, float] = {}
        with runtime.database.reading() as session:
            self._models = analysis_settings(runtime, session).models_dir
            rivals = [each for each in searched_series(session, row.study_id) if is_rival(each[0], row)]
            files = {each.id: list(slice_files(session, each.id).values()) for each, _ in rivals}
            self._is_listed = has_lists(session, row.id)
        self._slices = {number: list(map(runtime.files.path, names)) for number, names in files.items()}
        self._contenders = [
            Contender(each, _current(each, stored, files[each.id])) for each, stored in rivals
        ]

    def vote(self) -> OurVote:
        """Raises ``NotReadyError`` where the study is incomplete, and more of it may be on its way."""
        own = next((each for each in self._contenders if each.row.id == self._row.id), None)
        if own is None:  # It has been erased.
            return OurVote()
        # The job's own series comes last, and so is still decoded when it is searched and measured.
        for series in sorted(self._contenders, key=lambda each: each is own):
            if not series.search.appraisal:
                series.search.appraisal = Appraisal().model_dump(mode="json")
                self._step(series, "appraisal", "appraise_ct", appraise)
        child = child_skip_reason(self._row.identity.get("age_years"))
        best = self._choose(and_search=not child)
        other = best if best is not own and not self._row.sent_review else None
        cause = own.appraisal.obstacle or child
        is_wanted = self._row.forced or not (other or cause)
        if is_wanted and not own.search.failure:
            self._search(own)

        common: dict[str, Any] = {"passed_over_for": other and other.row.uid, "seconds": self._seconds}
        if is_wanted and own.search.found:
            listed = _despite(
                SeriesSearch.model_validate(own.search.found), cause, forced=bool(other or cause)
            )
            return OurVote(listed=listed, **common)
        if is_wanted and own.search.failure:
            status, reason = Conclusion.FAILED, own.search.failure
        else:
            status, reason = Conclusion.SKIPPED, passed_over(own, other) if other else cause or _EXPIRED
        is_expected = best is own or self._row.forced
        instead = not_analysed(status, reason, NO_MODEL, expected=is_expected)
        return OurVote(instead=instead, **common)

    def _choose(self, *, and_search: bool) -> Contender | None:
        """Where the best series cannot be searched, the next is tried."""
        while (best := best_for(self._row, self._contenders)) and and_search and not best.search.failure:
            is_wanted_now = self._urgent or self._is_listed or best.search.found
            if best.appraisal.not_assessed and not is_wanted_now:
                rows = [each.row for each in self._contenders]
                if (delay := seconds_until_quiet(self._runtime, rows, _FURTHER_PAUSES)) > 0:
                    raise NotReadyError(delay)
            self._search(best)
            if not best.search.failure:
                break
        return best

    def _search(self, series: Contender) -> None:
        stored = series.search
        if stored.expired or (stored.found and not stored.check_weights):
            return
        stored.check_weights = False
        if stored.found and stored.found["model"] == self._weights():
            self._save(series)
            return
        stored.found = None
        force = bool(series.appraisal.obstacle)
        self._step(series, "found", "search_ct", partial(search, models=self._models, force=force))

    def _weights(self) -> str:
        return self._pool.run(partial(weights_name, self._models), urgent=self._urgent)

    def _step(
        self, series: Contender, column: str, stage: str, work: Callable[[Sequence[Path]], Document]
    ) -> None:
        """A crash or a hang is one series' failure, and takes neither its lists nor its rivals down."""
        start = perf_counter()
        try:
            result = self._pool.run(partial(work, self._slices[series.row.id]), urgent=self._urgent)
        except UnavailableError:
            raise
        except NodulecadError as error:
            series.search.failure = describe(error)
        else:
            setattr(series.search, column, result.model_dump(mode="json"))
        self._seconds[stage] = self._seconds.get(stage, 0) + perf_counter() - start
        self._save(series)

    def _save(self, series: Contender) -> None:
        with self._runtime.transaction() as session:
            if lock_input(session, series.row.id):
                stored = search_of(session, series.row.id)
                series.search.chosen = bool(stored and stored.chosen)
                session.merge(series.search)


def trial_vote(runtime: Runtime, pool: WorkerPool, row: Input, models: Path | None) -> OurVote:
    """Other weights' list for a series that has been searched. Nothing is stored."""
    with runtime.database.reading() as session:
        stored, names = search_of(session, row.id), slice_files(session, row.id).values()
    obstacle = Appraisal.model_validate(stored.appraisal).obstacle if stored else None
    listed = pool.run(partial(search, list(map(runtime.files.path, names)), models, force=bool(obstacle)))
    cause = obstacle or child_skip_reason(row.identity.get("age_years"))
    return OurVote(listed=_despite(listed, cause, forced=bool(cause)))


def _despite(listed: SeriesSearch, cause: str | None, *, forced: bool) -> SeriesSearch:
    """``cause`` is why the series would not have been searched."""
    unseen = (cause, *listed.not_assessed) if cause else listed.not_assessed
    return listed.model_copy(update={"not_assessed": unseen, "forced": forced})


def _current(row: Input, stored: StoredSearch | None, files: Sequence[str]) -> StoredSearch:
    """What is stored, while it holds for these slices. After they expired, it holds until all are back."""
    digest = hashlib.sha256(" ".join(sorted(files)).encode()).hexdigest()
    if stored and (stored.slices_digest == digest or (stored.expired and len(files) < stored.slice_count)):
        return stored
    return StoredSearch(
        input_id=row.id,
        slices_digest=digest,
        slice_count=len(files),
        appraisal={},
        found=None,
        failure=None,
        expired=False,
        check_weights=False,
    )
