"""Taking in the chest studies of a range of dates, behind all live work.

What is stored is not fetched again, so a back-fill that was cut short is resumed by running it again.
"""

import time
from collections.abc import Callable, Collection
from datetime import date
from enum import StrEnum
from typing import TypeVar

from nodulecad.dicom.archive.client import Listing
from nodulecad.dicom.archive.matches import StudyMatch
from nodulecad.dicom.archive.periods import Period
from nodulecad.errors import (
    ArchiveError,
    ArchiveUnreachableError,
    ConfigurationError,
    ConflictError,
    UnavailableError,
)
from nodulecad.pipeline.admin.shadow_mode import refuse_delivery_in_shadow_mode
from nodulecad.pipeline.archive.connection import client_for
from nodulecad.pipeline.archive.fetching import CAPPED, Fetcher
from nodulecad.pipeline.archive.releasing import release
from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage import archive as records
from nodulecad.storage.audit import Actor
from nodulecad.storage.heartbeats import live_workers
from nodulecad.storage.tables import InputKind, Status

T = TypeVar("T")

_PAUSES_SECONDS = (1, 2, 4)
_RESERVE = 4
"""Times MIN_FREE_MB. A back-fill must not use up the room that pushed studies need."""


class Backfilled(StrEnum):
    FETCHED = "fetched"
    TO_FETCH = "to fetch"
    STORED = "already stored"
    NO_CHEST = "not of the chest"
    ERASED = "erased earlier"
    FAILED = "failed"


class Backfill:
    def __init__(
        self, runtime: Runtime, modalities: Collection[str], *, deliver: bool, studies_per_minute: float
    ) -> None:
        settings = runtime.settings
        if settings.archive is None:
            raise ConfigurationError("Set ARCHIVE to the PACS to fetch from")
        if deliver and not settings.destinations:
            raise ConfigurationError("There are no DESTINATIONS to deliver to")
        if deliver:
            refuse_delivery_in_shadow_mode(runtime)
        self._runtime, self._interval, self._next_turn = runtime, 60 / studies_per_minute, time.monotonic()
        self._fetcher = Fetcher(
            runtime=runtime,
            client=client_for(settings.archive, settings.ae_title),
            sender=Sender(
                actor=Actor(name=settings.archive.label), deliver=deliver, background=True, fetched=True
            ),
            modalities=modalities,
        )

    def studies(self, first: date, last: date) -> Listing[StudyMatch]:
        """Oldest first, so that a scan's prior is there before it."""
        return _patiently(lambda: self._fetcher.client.studies(Period(first, last), self._fetcher.modalities))

    def take(self, study: StudyMatch, *, dry_run: bool) -> Backfilled:
        """Raises ``ArchiveError`` where the study cannot be fetched whole."""
        try:
            return _patiently(lambda: self._take(study, dry_run=dry_run))
        except ConflictError:
            return Backfilled.ERASED

    def analyses(self, study_uids: Collection[str]) -> tuple[dict[Status, int], bool]:
        """How many of these studies' inputs have each status, and whether any worker is running."""
        with self._runtime.database.reading() as session:
            return records.count_by_status(session, study_uids), any(live_workers(session).values())

    def _take(self, study: StudyMatch, *, dry_run: bool) -> Backfilled:
        runtime, fetcher = self._runtime, self._fetcher
        with runtime.database.reading() as session:
            if records.is_erased(session, study.uid):
                return Backfilled.ERASED
        series = fetcher.chest_series(study)
        lacking = fetcher.lacking(study, series.items)
        if lacking and not dry_run:
            self._wait_for_turn()
            fetcher.fetch(study, lacking)
        if fetcher.sender.deliver and not dry_run:
            kinds = {InputKind.CT if each == "CT" else InputKind.RADIOGRAPH for each in fetcher.modalities}
            release(runtime, study.uid, fetcher.sender, lambda row: row.kind in kinds)
        if not series.is_whole:
            raise ArchiveError(CAPPED)
        if lacking:
            return Backfilled.TO_FETCH if dry_run else Backfilled.FETCHED
        return Backfilled.STORED if series.items else Backfilled.NO_CHEST

    def _wait_for_turn(self) -> None:
        if self._runtime.files.free_bytes() < _RESERVE * self._runtime.settings.min_free_mb * 2**20:
            raise UnavailableError(
                f"Less than {_RESERVE} times MIN_FREE_MB is free, which is kept for live work"
            )
        time.sleep(max(0, self._next_turn - time.monotonic()))
        self._next_turn = time.monotonic() + self._interval


def _patiently(request: Callable[[], T]) -> T:
    """A short outage is waited out. A request that the archive answers badly gets one more try."""
    for attempt, pause in enumerate(_PAUSES_SECONDS):
        try:
            return request()
        except ArchiveError as error:
            if attempt and not isinstance(error, ArchiveUnreachableError):
                raise
        time.sleep(pause)
    return request()
