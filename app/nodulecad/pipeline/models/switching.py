"""Naming another model, and putting it to use: on request, or by starting with other settings."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.errors import ConfigurationError, ConflictError, InvalidInputError
from nodulecad.logs import event
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.models.checking_work import ModelNames, check_model
from nodulecad.pipeline.models.choice import ModelChoice, analysis_settings, model_in_use
from nodulecad.pipeline.runtime import Runtime
from nodulecad.radiograph.detection import resolve
from nodulecad.radiograph.markers import LungSegmenter, Method
from nodulecad.settings import Settings
from nodulecad.storage.audit import Actor
from nodulecad.storage.model_folders import keep_folder, replacing_files
from nodulecad.storage.model_switches import switches
from nodulecad.storage.ownership import handing_over
from nodulecad.storage.pairing import STORE_ID_FILE
from nodulecad.storage.tables import ModelSwitch

_SETTINGS = Actor(name="settings")


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """What it leaves open is as in the model in use. ``shipped`` asks for no folder at all."""

    method: Method | None = None
    lungs: LungSegmenter | None = None
    models_dir: Path | None = None
    shipped: bool = False

    @property
    def is_empty(self) -> bool:
        return self == ModelRequest()


def choose_model(runtime: Runtime, request: ModelRequest) -> ModelChoice:
    """The folder's files are copied, so that they stay as they are now."""
    if request.is_empty:
        raise InvalidInputError("Name a model: a method, a folder of models, or the shipped files")
    if request.models_dir and request.shipped:
        raise InvalidInputError("Ask for a folder of models or for the shipped files, not both")
    with runtime.database.reading() as session:
        current = model_in_use(runtime, session)
    folder, source = (None, None) if request.shipped else (current.folder, current.source)
    if request.models_dir:
        folder, source = _keep(runtime, request.models_dir), str(request.models_dir.resolve())
    method, lungs = resolve(request.method or current.method), request.lungs or current.lungs
    return ModelChoice(method=method, lungs=lungs, folder=folder, source=source)


def names_of(runtime: Runtime, model: ModelChoice, pool: WorkerPool | None = None) -> ModelNames:
    """Raises where it cannot be loaded. The service gives its ``pool``, since loading may crash."""
    check: Callable[[], ModelNames] = partial(check_model, model.applied_to(runtime))
    try:
        return pool.run(check, urgent=True) if pool else check()
    except ConfigurationError as error:
        raise InvalidInputError(str(error)) from error


def switch_model(runtime: Runtime, model: ModelChoice, actor: Actor, pool: WorkerPool | None = None) -> None:
    """Every analysis that begins from now on uses it. No stored result changes."""
    names_of(runtime, model, pool)
    _record_first_settings(runtime)
    with runtime.transaction() as session:
        if not model.is_same(model_in_use(runtime, session)):
            session.add(_switch(model, actor))
            runtime.audit.record(actor, "switch-model")


def former_model(runtime: Runtime) -> ModelChoice:
    with runtime.database.reading() as session:
        models = [ModelChoice.model_validate(each.model) for each in switches(session)]
    former = next((each for each in models if not each.is_same(models[0])), None)
    if former is None:
        raise ConflictError("No other model has been in use")
    return former


def names_in_use(runtime: Runtime, model: ModelChoice, pool: WorkerPool | None = None) -> ModelNames:
    """It loaded when it was switched to, but an upgrade replaces the shipped files beside its own."""
    try:
        return names_of(runtime, model, pool)
    except InvalidInputError as error:
        raise ConfigurationError(
            f"The model in use, {model}, cannot be loaded: {error}. "
            "'nodulecad model switch --shipped' changes to the shipped files"
        ) from error


def apply_model_settings(runtime: Runtime, pool: WorkerPool, *, decides: bool) -> None:
    """As a process starts. A switch outlasts restarts, until the settings name another model than before.

    Args:
        decides: It is ``serve``. A worker follows it, whatever its own settings say.
    """
    own = ModelChoice.of(runtime.settings)
    if decides:
        _record_settings(runtime)
    with runtime.database.reading() as session:
        in_use = model_in_use(runtime, session)
    if not in_use.is_same(own):
        names_in_use(runtime, in_use, pool)  # Or else every image would fail, and be reported so.
        event("the model in use is not that of the settings", logging.WARNING, model=str(in_use))


def with_switched_model(settings: Settings) -> Settings:
    """With the model that ``serve`` would use, if it were started with these."""
    if not (settings.data_dir / STORE_ID_FILE).is_file():
        return settings
    with handing_over(settings.data_dir):
        runtime = Runtime.open(settings)
        with runtime.database.reading() as session:
            is_new = _is_new_in_settings(session, ModelChoice.of(settings))
            return settings if is_new else analysis_settings(runtime, session)


def _record_first_settings(runtime: Runtime) -> None:
    """A switch before the service's first start needs a model to go back to."""
    with runtime.database.reading() as session:
        has_started = bool(switches(session))
    if not has_started:
        _record_settings(runtime)


def _record_settings(runtime: Runtime) -> None:
    own = ModelChoice.of(runtime.settings)
    if folder := runtime.settings.models_dir:
        keep_folder(runtime.files, replacing_files(folder))
    with runtime.transaction() as session:
        if _is_new_in_settings(session, own):
            session.add(_switch(own, _SETTINGS))


def _is_new_in_settings(session: Session, own: ModelChoice) -> bool:
    last = next((each for each in switches(session) if each.from_settings), None)
    return last is None or not own.is_same(ModelChoice.model_validate(last.model))


def _switch(model: ModelChoice, actor: Actor) -> ModelSwitch:
    return ModelSwitch(
        model=model.model_dump(mode="json"), from_settings=actor is _SETTINGS, made_by=actor.name
    )


def _keep(runtime: Runtime, folder: Path) -> str:
    try:
        name = keep_folder(runtime.files, replacing_files(folder))
    except OSError as error:
        raise InvalidInputError(f"The folder of models cannot be read: {error.strerror}") from error
    if name is None:
        raise InvalidInputError(
            "The folder of models does not exist, or has no file that is named like a shipped one, "
            "such as network.onnx"
        )
    return name
