"""The audit log: who sent, read, changed or deleted which study. It outlives the studies that it names."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from nodulecad.storage.files import disk_faults
from nodulecad.storage.tables import now


@dataclass(frozen=True, kw_only=True)
class Actor:
    """A calling AE title or an API key's name, and where the call came from."""

    name: str
    address: str = ""


class AuditLog:
    """A JSON object a line, in a file a month."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(0o700, exist_ok=True)

    def record(self, actor: Actor, action: str, *study_uids: str) -> None:
        """Raises ``UnavailableError`` where it cannot, so that nothing is shown without a trace."""
        time = now()
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "who": actor.name,
            "address": actor.address,
            "action": action,
            "studies": study_uids,
        }
        with disk_faults():
            self._folder.mkdir(0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            descriptor = os.open(self._folder / f"{time:%Y-%m}.jsonl", flags, 0o600)
            try:
                os.write(descriptor, json.dumps(entry).encode() + b"\n")
            finally:
                os.close(descriptor)
