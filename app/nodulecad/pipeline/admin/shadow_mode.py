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


def apply_shadow_setting(runtime: Runtime, *, may_end: bool) -> bool:
    """Before the process runs any job. Returns whether the service is in shadow mode.

    Args:
        may_end: It is ``serve``. A worker whose settings lack the mode must not make the service send.
    """
    is_wanted = runtime.settings.shadow_mode
    with runtime.transaction() as session:
        was_on = shadow_mode.is_shadow_mode(session)
        if is_wanted and not was_on:
            shadow_mode.begin_shadow_mode(session)
            runtime.audit.record(_SETTINGS, "begin-shadow-mode")
    if not (was_on or is_wanted):
        return False
    _withhold_pending_deliveries(runtime)
    if is_wanted or not may_end:
        event("shadow mode: nothing is sent", logging.WARNING, in_own_settings=is_wanted)
        return True
    with runtime.transaction() as session:
        shadow_mode.end_shadow_mode(session)
        runtime.audit.record(_SETTINGS, "end-shadow-mode")
    event("shadow mode has ended: new results are sent", logging.WARNING)
    return False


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
