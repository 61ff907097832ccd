"""One running service: HTTP, the DICOM listener and the workers."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn

from nodulecad.api.app import create_app
from nodulecad.dicom.dimse.receiver import Receiver
from nodulecad.dicom.dimse.services import Storage
from nodulecad.dicom.tls import tls_context
from nodulecad.errors import ConfigurationError
from nodulecad.logs import describe
from nodulecad.pipeline.archive.spool import accept_stored
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings
from nodulecad.storage.files import NewFile

_GRACE_SECONDS = 10


def check_ports(settings: Settings) -> None:
    """Raises unless both are free."""
    for setting, port in (("HTTP_PORT", settings.http_port), ("DICOM_PORT", settings.dicom_port)):
        with _starting(f"{setting} {port}"):
            _listener(settings.host, port).close()


@contextmanager
def listening(runtime: Runtime, pool: WorkerPool) -> Iterator[None]:
    """Listen on both ports for the length of the block; then let the calls in hand finish."""
    settings = runtime.settings
    tls = settings.http_tls
    config = uvicorn.Config(
        create_app(runtime, pool),
        log_config=None,
        access_log=False,  # A query can hold a patient's name. The audit log has who read what.
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    with _starting("HTTP_TLS"):
        config.load()
    with _starting(f"HTTP_PORT {settings.http_port}"):
        listener = _listener(settings.host, settings.http_port)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with _starting(f"DICOM_PORT {settings.dicom_port}"):
        receiver = dicom_listener(runtime)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        receiver.close(_GRACE_SECONDS)
        thread.join()


def dicom_listener(runtime: Runtime) -> Receiver:
    settings, tls = runtime.settings, runtime.settings.dicom_tls

    def new_file() -> NewFile:
        runtime.files.check_room()
        return runtime.files.create()

    return Receiver(
        address=(settings.host, settings.dicom_port),
        ae_title=settings.ae_title,
        callers=[(caller.ae_title, caller.address) for caller in settings.allowed_callers],
        tls=tls_context(tls.certificate, tls.key, tls.ca, server=True) if tls else None,
        storage=Storage(new_file=new_file, accept=partial(accept_stored, runtime)),
    )


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=host == "::")


@contextmanager
def _starting(setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigurationError(f"Cannot use {setting}: {describe(error)}") from error
