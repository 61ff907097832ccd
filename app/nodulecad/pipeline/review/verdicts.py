"""What a reader's entry on a CT series keeps beside its verdict: the finding, and their corrections."""

import math
from functools import partial

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.categories import without_prior
from nodulecad.ct.review import Corrections, RiskFactors
from nodulecad.dicom.reports.instance import derived_uid
from nodulecad.errors import ConflictError
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.review.measuring_work import measure_at
from nodulecad.pipeline.review.readings import analysed_series, findings_of, judgement_of
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.agreement import SAYS_NODULE, Reader
from nodulecad.storage.ct_series import slice_files
from nodulecad.storage.feedback import SAME_PLACE
from nodulecad.storage.studies import find_study
from nodulecad.storage.tables import Feedback, Verdict


def describe_entry(
    runtime: Runtime,
    pool: WorkerPool,
    study_uid: str,
    series_uid: str,
    entry: Feedback,
    stated: Corrections | RiskFactors | None,
) -> None:
    """Fill in an entry before it is stored. A nodule that is added is measured, so no transaction is open.

    Without new corrections, the reader's earlier ones on that finding stay.
    """
    with runtime.database.reading() as session:
        series = analysed_series(session, find_study(session, study_uid), series_uid)
        files = [runtime.files.path(name) for name in slice_files(session, series.image.id).values()]
    if isinstance(stated, RiskFactors):
        entry.corrections = {"factors": stated.model_dump(), "patient": series.image.identity}
        return

    position = entry.x or 0, entry.y or 0, entry.z or 0

    def is_here(finding: Finding) -> bool:
        return math.dist(position, finding.position) <= SAME_PLACE

    kept = [(Reader.of(each), judgement_of(each)) for each in series.entries if each.verdict in SAYS_NODULE]
    here = [(reader, each) for reader, each in kept if each and is_here(each.finding)]
    own = next((each for reader, each in here if reader == Reader.of(entry)), None)
    if own:
        finding = own.finding
    elif entry.verdict is Verdict.ADDED:
        finding = pool.run(partial(measure_at, files, position), urgent=True)
        finding = finding.model_copy(update={"tracking_uid": derived_uid(series_uid, "added", str(position))})
    elif known := [*filter(is_here, findings_of(series)), *(each.finding for _, each in here)]:
        finding = without_prior(known[0])
    else:
        raise ConflictError("Neither the latest analysis nor a reader has a finding at this place")
    corrections = stated or (own.corrections if own and entry.verdict in SAYS_NODULE else Corrections())
    entry.x, entry.y, entry.z, entry.diameter_mm = finding.x, finding.y, finding.z, finding.diameter_mm
    entry.corrections = {"finding": finding.model_dump(mode="json"), "corrections": corrections.model_dump()}
