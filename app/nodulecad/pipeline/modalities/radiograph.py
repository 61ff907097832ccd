"""Radiographs: each image is an input, and is analysed as soon as it arrives."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.dicom.previews import radiograph_png
from nodulecad.errors import NotFoundError
from nodulecad.messages.marks import Mark, radiograph_marks
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.base import Modality, Outcomes, PictureRequest
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.modalities.radiograph_work import analyse_radiograph
from nodulecad.pipeline.models.choice import analysis_settings
from nodulecad.pipeline.runtime import Runtime
from nodulecad.radiograph.markers import Marker
from nodulecad.results.radiograph import RadiographResult
from nodulecad.results.stored import from_stored
from nodulecad.settings import Settings
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import first_instance
from nodulecad.storage.tables import Input, JsonObject, Status, StoredAnalysis


class RadiographModality(Modality):
    def can_analyse(self, session: Session, row: Input) -> bool:
        return first_instance(session, row.id) is not None

    def analyse(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> Outcomes:
        with runtime.database.reading() as session:
            work = _work(runtime, session, row, analysis_settings(runtime, session))
        outcome = pool.run(work, urgent=urgent)
        return Outcomes(shown=outcome, delivered=outcome)

    def try_model(self, runtime: Runtime, pool: WorkerPool, row: Input, settings: Settings) -> Outcome:
        with runtime.database.reading() as session:
            work = _work(runtime, session, row, settings)
        return pool.run(work)

    def detector_of(self, session: Session, row: Input, analysis: StoredAnalysis) -> str | None:
        return analysis.model

    def has_expired(self, session: Session, row: Input) -> bool:
        return not self.can_analyse(session, row)

    def failed(self, session: Session, row: Input, failure: Outcome) -> Outcomes:
        return Outcomes(shown=failure, delivered=failure)

    def has_images(self, row: Input) -> bool:
        return True

    def is_unanswered(self, session: Session, row: Input) -> bool:
        if row.status is not Status.SKIPPED:
            return False
        # Where the header left it open, the analysis reported the skip only if it saw a frontal chest.
        return bool(reports_of(session, row.id)) if row.is_chest is None else row.is_chest

    def marker_fields(self, row: Input, candidate: JsonObject) -> JsonObject:
        marker = Marker(**candidate)
        derived = {"confidence": marker.confidence, "description": marker.description}
        return vars(marker) | derived | {"kind": "radiograph", "image_uid": row.uid}

    def report_formats(self, wanted: Sequence[str]) -> Sequence[str]:
        return wanted

    def stored_result(self, content: JsonObject) -> RadiographResult:
        return from_stored(RadiographResult, content)

    def marks(self, content: JsonObject) -> Sequence[Mark]:
        return radiograph_marks(self.stored_result(content))

    def report_sources(self, session: Session, row: Input) -> Sequence[str]:
        image = first_instance(session, row.id)
        if image is None:
            raise NotFoundError("The image has been deleted, so this form of its report cannot be written")
        return [image.file]

    def picture(self, file: Path, request: PictureRequest) -> Callable[[], bytes]:
        return partial(radiograph_png, file, request.max_side)


def _work(runtime: Runtime, session: Session, row: Input, settings: Settings) -> Callable[[], Outcome]:
    image = first_instance(session, row.id)
    if image is None or not (file := runtime.files.path(image.file)).exists():
        raise NotFoundError("The image is no longer stored: send it again")
    return partial(analyse_radiograph, file, settings, force=row.forced)
