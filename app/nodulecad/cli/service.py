"""Running and checking the service."""

import gc
import logging
import os
import signal
import sys
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from nodulecad import RESEARCH_NOTICE, __version__
from nodulecad.errors import ConfigurationError, NodulecadError

if TYPE_CHECKING:
    from nodulecad.pipeline.runtime import Runtime
    from nodulecad.settings import Settings

commands = typer.Typer()

PRIVATE = 0o077

_STOP_SECONDS = 40
"""More than open calls and running jobs get, so it runs out only where the database or the disk hangs."""

Config = Annotated[
    Path | None,
    typer.Option(envvar="NODULECAD_CONFIG", exists=True, dir_okay=False, help="A TOML file of settings."),
]


@commands.command()
def serve(config: Config = None) -> None:
    """Run HTTP, the DICOM listener and the workers."""
    _run(config, listen=True)


@commands.command()
def worker(config: Config = None) -> None:
    """Run more workers, on this or another machine."""
    _run(config, listen=False)


@commands.command()
def doctor(config: Config = None) -> None:
    """Check the settings, the disk, the database, the models, each destination and the archive."""
    from nodulecad.pipeline.admin.doctor import run_checks

    os.umask(PRIVATE)
    healthy = True
    for check in run_checks(config):
        typer.echo(f"{'ok  ' if check.ok else 'FAIL'}  {check.subject}: {check.text}")
        healthy &= check.ok
    raise typer.Exit(0 if healthy else 1)


def open_runtime(config: Path | None) -> "Runtime":
    """For a command that works on the service's data."""
    from nodulecad.logs import configure_logs
    from nodulecad.pipeline.runtime import Runtime
    from nodulecad.settings import load_settings
    from nodulecad.storage.ownership import refuse_root

    os.umask(PRIVATE)
    configure_logs()
    logging.getLogger("nodulecad").setLevel(logging.ERROR)  # The command speaks for itself.
    settings = load_settings(config)
    refuse_root(settings.data_dir)
    return Runtime.open(settings)


def _run(config: Path | None, *, listen: bool) -> NoReturn:
    """The service runs in a thread, so that this one can heed a signal whatever the service waits for."""
    from nodulecad.logs import configure_logs, event
    from nodulecad.pipeline.execution.heap import share_one_heap
    from nodulecad.settings import load_settings

    share_one_heap()
    settings = load_settings(config)
    if listen:
        settings.check_listening_is_safe()
    elif not settings.workers:
        raise ConfigurationError("WORKERS is 0, so this process would have nothing to do")
    os.umask(PRIVATE)
    configure_logs()
    started, stop = threading.Event(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def serve_and_exit() -> None:
        try:
            _serve(settings, started, stop, listen=listen)
        except (NodulecadError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
        except BaseException as error:  # noqa: BLE001 - the edge; the process must end
            event("unexpected error", logging.ERROR, error)
        else:
            _exit(0)
        _exit(1)

    service = threading.Thread(target=serve_and_exit, daemon=True)
    service.start()
    # Python runs a handler only when this thread wakes, and the signal may have come to another.
    while not stop.is_set():
        service.join(0.1)
    if started.is_set():
        service.join(_STOP_SECONDS)
    event("stopped without draining", logging.WARNING)
    _exit(0)


def _serve(settings: "Settings", started: threading.Event, stop: threading.Event, *, listen: bool) -> None:
    from nodulecad.logs import event
    from nodulecad.pipeline.execution.pool import WorkerPool
    from nodulecad.pipeline.modalities.radiograph_work import warm_up

    # The children load their weights while this process imports the rest.
    pool = WorkerPool(max(1, settings.workers), settings.job_seconds, partial(warm_up, settings))
    from nodulecad.pipeline.admin.shadow_mode import enter_shadow_mode, leave_shadow_mode
    from nodulecad.pipeline.execution.worker import Worker
    from nodulecad.pipeline.models.switching import apply_model_settings
    from nodulecad.pipeline.runtime import Runtime

    with ExitStack() as running:
        runtime = Runtime.open(settings)
        if listen:
            from nodulecad.service import check_ports, listening

            # A second service that cannot have its ports must change nothing for the first.
            check_ports(settings)
        pool.wait_until_warm()
        # Before any image is taken or analysed, since those that have been waiting come at once.
        apply_model_settings(runtime, pool, decides=listen)
        is_shadow = enter_shadow_mode(runtime)
        if is_shadow and listen and not settings.shadow_mode:
            leave_shadow_mode(runtime)
            is_shadow = False
        running.callback(Worker(runtime, pool).drain)
        started.set()
        addresses = {}
        if listen:
            running.enter_context(listening(runtime, pool))
            addresses = settings.model_dump(include={"host", "http_port", "dicom_port", "ae_title"})
        if is_shadow:
            event("shadow mode: nothing is sent", logging.WARNING, in_own_settings=settings.shadow_mode)
        gc.freeze()  # The collector need not walk the libraries' own objects again and again.
        event(
            "ready",
            version=__version__,
            workers=settings.workers,
            shadow_mode=is_shadow,
            notice=RESEARCH_NOTICE,
            **addresses,
        )
        stop.wait()
        event("draining")
    event("stopped")


def _exit(status: int) -> NoReturn:
    """A job that outlasted the drain must stay unfinished, for the next process.

    An ordinary exit would first end its worker, and the job would record that as a failure.
    """
    try:
        sys.stderr.flush()
    finally:
        os._exit(status)
