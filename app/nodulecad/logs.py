"""Structured logs, one JSON object a line, that hold no patient data."""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path

from nodulecad.errors import NodulecadError


def describe(error: BaseException) -> str:
    """A cause that is safe to log or show. Other libraries' messages may quote the data that they met."""
    if isinstance(error, NodulecadError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "Timed out" if isinstance(error, TimeoutError) else type(error).__name__


def event(name: str, level: int = logging.INFO, error: BaseException | None = None, **fields: object) -> None:
    """Log under our own row numbers; never pass a UID, a name or a file's text."""
    logging.getLogger("nodulecad").log(level, name, exc_info=error, extra={"fields": fields})


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = describe(error)
            frames = traceback.extract_tb(error.__traceback__)
            entry["trace"] = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        return json.dumps(entry, default=str)


def configure_logs() -> None:
    """Send logs to standard error, and silence the libraries that write headers or URLs into theirs."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("nodulecad").setLevel(logging.INFO)
    logging.getLogger("dbos").handlers = [handler]
    for name in ("pydicom", "pynetdicom", "highdicom", "imagecodecs", "httpx", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.simplefilter("ignore")
