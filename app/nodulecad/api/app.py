"""The HTTP application."""

from typing import Any

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from nodulecad import RESEARCH_NOTICE, __version__
from nodulecad.api import (
    cad_systems,
    conflicts,
    ct_review,
    ct_slices,
    detect,
    failures,
    feedback,
    feedback_export,
    markers,
    models,
    monitoring,
    pages,
    pictures,
    problems,
    quality,
    reports,
    runs,
    stow,
    studies,
)
from nodulecad.api.access import AccessControl
from nodulecad.api.dependencies import refuse_unknown_parameters
from nodulecad.api.quality_metrics import QualityMetrics
from nodulecad.ct.lists import MarkerList
from nodulecad.dicom.previews import warm_up
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.runtime import Runtime


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what FastAPI cannot see: the body that ``/detect`` reads itself, and the keys."""
        document = super().openapi()
        marker_list = MarkerList.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= marker_list.pop("$defs") | {"MarkerList": marker_list}
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document


def create_app(runtime: Runtime, pool: WorkerPool) -> FastAPI:
    app = _Api(
        title="nodulecad",
        version=__version__,
        description=f"Lung nodule CAD beside a PACS. {RESEARCH_NOTICE}",
        docs_url=None,
        redoc_url=None,
        responses=problems.RESPONSES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.runtime, app.state.pool = runtime, pool
    app.state.quality_metrics = QualityMetrics(runtime.database)
    # Beside the workers and at a higher priority, so that no picture waits for an analysis.
    app.state.viewing = WorkerPool(1, runtime.settings.job_seconds, warm_up, niceness=0, on_demand=True)
    for module in (
        detect,
        markers,
        reports,
        studies,
        conflicts,
        failures,
        pictures,
        ct_slices,
        feedback,
        feedback_export,
        ct_review,
        cad_systems,
        models,
        quality,
        runs,
        stow,
    ):
        app.include_router(module.router, dependencies=[Depends(refuse_unknown_parameters)])
    app.include_router(monitoring.router)  # Probes and scrapers add parameters of their own.
    pages.install(app)
    problems.install(app)
    app.add_middleware(AccessControl, settings=runtime.settings)
    # Outermost, since a browser's preflight carries no key, and a refusal must be readable too.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=runtime.settings.allowed_origins,
        allow_methods=["GET", "POST", "PUT", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
        expose_headers=["Location", "Content-Disposition"],
    )
    return app
