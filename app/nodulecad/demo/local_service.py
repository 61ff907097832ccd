"""``nodulecad serve`` as a child process, on free loopback ports."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

from nodulecad.errors import UnavailableError

_START_SECONDS = 120
_STOP_SECONDS = 60


def free_port() -> int:
    """For a server that sets SO_REUSEADDR. For a minute, the system gives it to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()  # The side that closes first stays in TIME_WAIT.
        return int(listener.getsockname()[1])


class LocalService:
    """Keeps its data and its log in ``folder``. It has the given settings, and none of the user's own."""

    def __init__(self, folder: Path, command: str = "serve", **settings: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        defaults = {"data_dir": folder / "data", "http_port": free_port(), "dicom_port": free_port()}
        self.settings: dict[str, Any] = defaults | settings
        self.log = folder / f"{command}.log"
        self._command = command
        self.process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"http{'s' * ('http_tls' in self.settings)}://127.0.0.1:{self.settings['http_port']}"

    @property
    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NODULECAD_")}
        return inherited | {
            f"NODULECAD_{name.upper()}": json.dumps(value, default=str)
            if isinstance(value, list | dict)
            else str(value)
            for name, value in self.settings.items()
        }

    def start(self) -> Self:
        """Return once it is ready. It can be started again after it has ended."""
        with self.log.open("ab") as log:
            start = log.tell()
            command = [sys.executable, "-m", "nodulecad", self._command]
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while b'"event": "ready"' not in self.log.read_bytes()[start:]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise UnavailableError(f"The service did not start: {self.log.read_text()[start:]}")
            time.sleep(0.02)
        return self

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(_STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_error: object) -> None:
        self.stop()
