"""The model in use, and switching to another."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from nodulecad.api.dependencies import LARGEST_ID, Caller, Pool, Service
from nodulecad.pipeline.models.checking_work import ModelNames
from nodulecad.pipeline.models.choice import ModelChoice, model_in_use
from nodulecad.pipeline.models.switching import ModelRequest, former_model, names_of, switch_model
from nodulecad.pipeline.runs.control import model_to_switch_to
from nodulecad.radiograph.markers import LungSegmenter, Method
from nodulecad.storage.model_switches import switches

router = APIRouter(tags=["Models"])


class Switch(BaseModel):
    model: ModelChoice
    made_by: str = Field(description="A key's name, `local` or `settings`.")
    created_at: datetime


class ModelInUse(BaseModel):
    model: ModelChoice
    names: ModelNames
    switches: list[Switch] = Field(description="Newest first.")


async def _model_request(
    method: Method | None = None,
    lungs: LungSegmenter | None = None,
    models_dir: Annotated[
        str | None,
        Query(max_length=1000, description="A folder on the service's machine, as for MODELS_DIR."),
    ] = None,
    shipped: Annotated[bool, Query(description="The shipped files, in place of any folder.")] = False,
) -> ModelRequest:
    folder = Path(models_dir) if models_dir else None
    return ModelRequest(method=method, lungs=lungs, models_dir=folder, shipped=shipped)


NamedModel = Annotated[ModelRequest, Depends(_model_request)]


@router.get("/model")
def get_model(runtime: Service, pool: Pool) -> ModelInUse:
    """The model that every process analyses with, and those before it."""
    with runtime.database.reading() as session:
        model = model_in_use(runtime, session)
        history = [Switch.model_validate(each, from_attributes=True) for each in switches(session)]
    return ModelInUse(model=model, names=names_of(runtime, model, pool), switches=history)


@router.post("/model/switch")
def switch(
    runtime: Service,
    pool: Pool,
    actor: Caller,
    named: NamedModel,
    run: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="A comparison's candidate.")] = None,
) -> ModelInUse:
    """Analyse with another model from now on. What you leave open stays. No stored result changes."""
    switch_model(runtime, model_to_switch_to(runtime, named, run), actor, pool)
    return get_model(runtime, pool)


@router.post("/model/back")
def back(runtime: Service, pool: Pool, actor: Caller) -> ModelInUse:
    """Switch to the model that was in use before this one."""
    switch_model(runtime, former_model(runtime), actor, pool)
    return get_model(runtime, pool)
