"""Backing up a service while it runs, and restoring it.

A backup is laid out as a DATA_DIR is. Its ``store-id`` is written last, and so marks it as whole.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nodulecad.errors import ConfigurationError, UnavailableError
from nodulecad.pipeline.runtime import database_of
from nodulecad.settings import Settings
from nodulecad.storage import snapshots
from nodulecad.storage.audit import AUDIT_FOLDER, Actor, AuditLog
from nodulecad.storage.files import FileStore
from nodulecad.storage.model_folders import kept_files
from nodulecad.storage.ownership import handing_over
from nodulecad.storage.pairing import STORE_ID_FILE, check_pairing


@dataclass(frozen=True, kw_only=True)
class Copied:
    """``missing`` files have a row, but were not there to be copied."""

    files: int
    missing: int


def back_up(settings: Settings, folder: Path) -> Copied:
    """The database as of one moment, with just the files that it names."""
    source, database = FileStore(settings.data_dir), database_of(settings)
    if not (source.root / STORE_ID_FILE).is_file() or snapshots.is_unused(database):
        raise ConfigurationError(f"Nothing is stored in {source.root}: check DATA_DIR and DATABASE_URL")
    with database.maintaining() as session:
        check_pairing(session, source)
    with _filling(folder.resolve(), source) as target:
        _record(source, "backup")
        copied: set[str] = set()
        missing: set[str] = set()
        while True:
            named = snapshots.write_snapshot(database, target.root)
            copied |= _copy_files(named - copied, source, target)
            # A file that has just gone missing was erased meanwhile, unless the next snapshot names it too.
            if named - copied <= missing:
                break
            missing |= named - copied
        target.remove(copied - named)
        target.sync(target.root / snapshots.snapshot_name(database))
    return Copied(files=len(named & copied), missing=len(named - copied))


def restore(settings: Settings, folder: Path) -> Copied:
    """Files that no row names are left out: nothing could ever erase them."""
    source, database = FileStore(folder), database_of(settings)
    if not (folder / STORE_ID_FILE).is_file():
        raise ConfigurationError(f"{folder} is not a finished backup")
    if not (folder / snapshots.snapshot_name(database)).is_file():
        raise ConfigurationError(
            f"{folder} holds no {database.url.get_backend_name()} database: check DATABASE_URL"
        )
    if not snapshots.is_unused(database):
        raise ConfigurationError("The database is in use already: restore needs a new one")
    with handing_over(settings.data_dir), _filling(settings.data_dir, source) as target:
        # Files first: where they do not fit, the database is still unused for the next try.
        copied = _copy_files(source.names(), source, target)
        snapshots.load_snapshot(database, folder)
        with database.maintaining() as session:
            check_pairing(session, source)
            named = snapshots.named_files(session)
        target.remove(copied - named)
        if database.is_sqlite:
            target.sync(Path(str(database.url.database)))
    _record(target, "restore")
    return Copied(files=len(named & copied), missing=len(named - copied))


@contextmanager
def _filling(folder: Path, source: FileStore) -> Iterator[FileStore]:
    """A new store, which at the end gets the source's models, audit log and ID. A failure empties it."""
    before = set(folder.glob("*"))
    if before - {folder / "lost+found"}:
        raise ConfigurationError(f"{folder} is not empty")
    target = FileStore(folder)
    try:
        target.prepare()
        yield target
        audit_log = source.root.glob(f"{AUDIT_FOLDER}/*.jsonl")
        for file in (*kept_files(source), *audit_log, source.root / STORE_ID_FILE):
            _copy(file, source, target)
    except BaseException:
        for path in set(folder.glob("*")) - before:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        raise


def _copy_files(names: Iterable[str], source: FileStore, target: FileStore) -> set[str]:
    """Returns those that were there."""
    copied = set()
    for name in sorted(names):
        try:
            _copy(source.path(name), source, target)
        except FileNotFoundError:
            continue
        copied.add(name)
    target.sync(target.root / "files")
    return copied


def _copy(file: Path, source: FileStore, target: FileStore) -> None:
    copy = target.root / file.relative_to(source.root)
    copy.parent.mkdir(0o700, parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
    target.sync(copy)


def _record(store: FileStore, action: str) -> None:
    """A disk that takes no more is one more reason for a backup, so the record may fail."""
    with suppress(UnavailableError, OSError), handing_over(store.root):
        AuditLog(store.root).record(Actor(name="local"), action)
