"""Beginning and ending shadow mode, as a process starts."""

import logging

from nodulecad.errors import ConflictError
from nodulecad.logs import event
from nodulecad.pipeline.delivery.routing import plan_deliveries
from nodulecad.pipeline.delivery.shadow_results import refuse_in_shadow_mode
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage import shadow_mode
from nodulecad.storage.audit import Actor
from nodulecad.storage.studies import lock_input

_SETTINGS = Actor(name="local")


def enter_shadow_mode(runtime: Runtime) -> bool:
    """If this process's settings ask for it, before it runs any job. Returns whether the service is in it."""
    with runtime.transaction() as session:
        if runtime.settings.shadow_mode and not shadow_mode.is_shadow_mode(session):
            shadow_mode.begin_shadow_mode(session)
            runtime.audit.record(_SETTINGS, "begin-shadow-mode")
        is_on = shadow_mode.is_shadow_mode(session)
    if is_on:
        _withhold_pending_deliveries(runtime)
    return is_on


def leave_shadow_mode(runtime: Runtime) -> None:
    """For ``serve`` alone: a worker whose settings lack the mode must not make the service send."""
    with runtime.transaction() as session:
        shadow_mode.end_shadow_mode(session)
        runtime.audit.record(_SETTINGS, "end-shadow-mode")
    event("shadow mode has ended: new results are sent", logging.WARNING)


def refuse_delivery_in_shadow_mode(runtime: Runtime) -> None:
    """For a command, which may have the setting before the service has been started with it."""
    if runtime.settings.shadow_mode:
        raise ConflictError("SHADOW_MODE is set, so nothing can be delivered")
    with runtime.database.reading() as session:
        refuse_in_shadow_mode(session)


def _withhold_pending_deliveries(runtime: Runtime) -> None:
    """Also those whose next attempt would come only after the mode has ended."""
    with runtime.database.reading() as session:
        input_ids = shadow_mode.inputs_with_pending_deliveries(session)
    for input_id in input_ids:
        with runtime.transaction() as session:
            if row := lock_input(session, input_id):
                plan_deliveries(runtime, session, row)
