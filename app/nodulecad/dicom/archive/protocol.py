"""What both ways of talking to an archive can do."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from nodulecad.formats.multipart import Writable

Keys = Mapping[str, str]
"""Values by DICOM keyword. In a query, an empty one matches everything and asks for the attribute."""

MOST_MATCHES = 2000
"""A longer answer is broken off, and counts as capped."""


class Level(StrEnum):
    STUDY = "STUDY"
    SERIES = "SERIES"
    IMAGE = "IMAGE"


@dataclass(frozen=True, repr=False)
class FindResult:
    """``is_capped`` where the archive said that more would match. Not every archive says so."""

    matches: list[Keys]
    is_capped: bool = False


class Spool(Protocol):
    """Where the objects of one retrieval are put. Its length is the number that have come."""

    def new_file(self) -> Writable: ...

    def expecting_move(self, patience_seconds: float) -> AbstractContextManager[None]:
        """Within the block, objects come by way of the service's DICOM port."""

    def __len__(self) -> int: ...


class ArchiveProtocol(Protocol):
    """Each call raises ``ArchiveError`` if it fails."""

    def find(self, level: Level, keys: Keys) -> FindResult: ...

    def retrieve(self, study_uid: str, series_uid: str, spool: Spool) -> None:
        """Returns only if the archive says that it has sent the whole series."""

    def describe(self) -> str:
        """The services that will be used."""
