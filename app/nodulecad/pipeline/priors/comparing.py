"""Adding to a CT's outcome what the patient's other scans say of it, and its nodules' lasting UIDs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.categories import with_prior, without_prior
from nodulecad.ct.growth.changes import Comparison, Prior
from nodulecad.ct.growth.matching import match
from nodulecad.dicom.reports.instance import derived_uid
from nodulecad.errors import NodulecadError, UnavailableError
from nodulecad.logs import describe, event
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.base import Outcomes
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.priors.comparing_work import MarkedSeries, compare_series
from nodulecad.pipeline.priors.earlier_scans import AnalysedScan, earlier_scan, later_scan
from nodulecad.pipeline.priors.forgetting import (
    COMPARISON,
    OTHER_LUNGS,
    PRIOR_REVISION,
    broken_links,
    details_without_prior,
)
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.ct import CtResult
from nodulecad.storage.ct_series import slice_files
from nodulecad.storage.tables import Input

_FOUND_SINCE = "It was found after the scans were compared, and they cannot be compared again"

Uids = dict[int, str | None]
"""Tracking UIDs, by the index of a finding."""


@dataclass(frozen=True, kw_only=True)
class _Compared:
    """``input_id`` is the earlier scan's. It has no ``comparison`` if the lungs are not the same."""

    findings: Sequence[Finding]
    comparison: Comparison | None = None
    input_id: int | None = None
    uids: Uids | None = None


def with_priors(
    runtime: Runtime, pool: WorkerPool, row: Input, outcomes: Outcomes, *, urgent: bool
) -> Outcomes:
    """A comparison that fails leaves the result whole, and says so."""
    is_one = outcomes.shown is outcomes.delivered
    history = _History(runtime, pool, row, urgent=urgent)
    delivered = outcomes.delivered and history.added_to(outcomes.delivered, with_trials=False)
    if delivered and is_one:
        return Outcomes(shown=delivered, delivered=delivered)
    return Outcomes(shown=history.added_to(outcomes.shown, with_trials=True), delivered=delivered)


class _History:
    """A series' last analysis, and the patient's scans before and after it."""

    def __init__(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> None:
        self._runtime, self._row, self._run = runtime, row, partial(pool.run, urgent=urgent)
        with runtime.database.reading() as session:
            self._slices = list(slice_files(session, row.id).values())
            self._earlier, self._later = earlier_scan(session, row), later_scan(session, row)
            self._last = AnalysedScan.of(session, row)
            self._known = self._last.candidates(session) if self._last else []
            self._broken = broken_links(session, row)
        self._delivered: list[Finding] = []

    def added_to(self, outcome: Outcome, *, with_trials: bool) -> Outcome:
        result, start = outcome.result, perf_counter()
        if not isinstance(result, CtResult):
            return outcome
        candidates = [without_prior(Finding.model_validate(each)) for each in outcome.candidates]
        compared = self._compare(candidates, with_trials=with_trials)
        if compared.input_id is None or (compared.comparison and compared.comparison.obstacle):
            compared = self._as_last_time(candidates) or compared
        findings = self._tracked(compared, candidates)
        if not with_trials:
            self._delivered = findings

        details = details_without_prior(outcome.details)
        seconds = outcome.seconds
        if self._earlier:
            details[PRIOR_REVISION] = self._earlier.revision_for(self._row)
            seconds = seconds | {"compare": perf_counter() - start}
        if compared.comparison:
            details[COMPARISON] = compared.comparison.model_dump(mode="json")
        elif compared.input_id:
            details["notes"] = [*details["notes"], OTHER_LUNGS]
        same = match(result.findings, findings)
        shown = tuple(
            _like(each, findings[same[row]] if row in same else None)
            for row, each in enumerate(result.findings)
        )
        return replace(
            outcome,
            result=result.compared(shown, compared.comparison),
            candidates=[each.model_dump(mode="json") for each in findings],
            details=details,
            seconds=seconds,
            prior_input_id=compared.input_id,
        )

    def _compare(self, candidates: list[Finding], *, with_trials: bool) -> _Compared:
        if self._earlier is None:
            return _Compared(findings=candidates)
        earlier, named = (
            self._marked(self._earlier, with_trials=with_trials),
            self._earlier.named_for(self._row),
        )
        answer = partial(_Compared, input_id=self._earlier.row.id)
        try:
            follow_up = self._run(partial(compare_series, self._own(candidates), earlier, named))
        except UnavailableError:
            raise
        except NodulecadError as error:
            reason = describe(error)
            event("not compared", logging.WARNING, input=self._row.id, cause=reason)
            prior = Prior(study_uid=named.study_uid, change="uncertain", reason=reason)
            findings = [with_prior(each, prior) for each in candidates]
            return answer(findings=findings, comparison=named.model_copy(update={"obstacle": reason}))
        if follow_up is None:
            return answer(findings=candidates)
        uids = {row: earlier.findings[other].tracking_uid for row, other in follow_up.matches.items()}
        return answer(findings=follow_up.findings, comparison=follow_up.comparison, uids=uids)

    def _as_last_time(self, candidates: list[Finding]) -> _Compared | None:
        """A comparison stands where it cannot be made again, as when either scan's slices have expired."""
        last = self._last.analysis if self._last else None
        if last is None or COMPARISON not in last.details or last.prior_input_id in self._broken:
            return None
        comparison = Comparison.model_validate(last.details[COMPARISON])
        if comparison.obstacle:
            return None
        priors = {row: self._known[other].prior for row, other in match(candidates, self._known).items()}
        unknown = Prior(study_uid=comparison.study_uid, change="uncertain", reason=_FOUND_SINCE)
        findings = [with_prior(each, priors.get(row) or unknown) for row, each in enumerate(candidates)]
        return _Compared(findings=findings, comparison=comparison, input_id=last.prior_input_id)

    def _tracked(self, compared: _Compared, candidates: list[Finding]) -> list[Finding]:
        """A nodule has its UID from the earlier scan, else from the last analysis, else from a later scan."""
        uids: Uids = {}

        def adopt(offered: Uids) -> None:
            for row, uid in offered.items():
                if uid and row not in uids and uid not in uids.values():
                    uids[row] = uid

        adopt(compared.uids or {})
        for known in (self._delivered, self._known):
            adopt({row: known[other].tracking_uid for row, other in match(candidates, known).items()})
        if any(each.shown and row not in uids for row, each in enumerate(candidates)):
            adopt(self._uids_in_later_scan(candidates))
        return [
            each.model_copy(update={"tracking_uid": uids.get(row) or self._new_uid(each)})
            for row, each in enumerate(compared.findings)
        ]

    def _uids_in_later_scan(self, candidates: list[Finding]) -> Uids:
        """It came first, and what it has reported is to last."""
        if self._later is None:
            return {}
        later = self._marked(self._later, with_trials=True)
        try:
            named = self._later.named_for(self._row)
            follow_up = self._run(partial(compare_series, later, self._own(candidates), named))
        except UnavailableError:
            raise
        except NodulecadError:  # The later scan's own comparison will tell of it.
            return {}
        matches = follow_up.matches if follow_up else {}
        return {row: later.findings[other].tracking_uid for other, row in matches.items()}

    def _new_uid(self, finding: Finding) -> str:
        return derived_uid(
            self._row.study.uid, self._row.uid, f"{finding.x:.3f} {finding.y:.3f} {finding.z:.3f}"
        )

    def _own(self, findings: Sequence[Finding]) -> MarkedSeries:
        return MarkedSeries(slices=list(map(self._runtime.files.path, self._slices)), findings=findings)

    def _marked(self, scan: AnalysedScan, *, with_trials: bool) -> MarkedSeries:
        with self._runtime.database.reading() as session:
            findings = scan.findings(session, with_trials=with_trials)
        return MarkedSeries(slices=list(map(self._runtime.files.path, scan.slices)), findings=findings)


def _like(finding: Finding, candidate: Finding | None) -> Finding:
    """A result's finding, with what its candidate was given."""
    if candidate is None:
        return without_prior(finding)
    tracked = without_prior(finding).model_copy(update={"tracking_uid": candidate.tracking_uid})
    return with_prior(tracked, candidate.prior)
