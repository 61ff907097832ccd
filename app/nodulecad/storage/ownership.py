"""Commands that root runs on the DATA_DIR of a service which has a user of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nodulecad.errors import ConfigurationError
from nodulecad.storage.pairing import STORE_ID_FILE


@contextmanager
def handing_over(data_dir: Path) -> Iterator[None]:
    """What root adds to the folder within the block goes to its owner, or the service could not use it."""
    if not (owner := _other_owner(data_dir)):
        yield
        return
    missing = [folder for folder in (data_dir, *data_dir.parents) if not folder.exists()]
    known = {path for path, _ in _entries(data_dir, enter=lambda folder: folder.parent == data_dir)}
    try:
        yield
    finally:
        for folder in filter(Path.exists, missing):
            os.chown(folder, *owner, follow_symlinks=False)
        for path, parent in _entries(
            data_dir, enter=lambda each: each.parent == data_dir or each not in known
        ):
            if path not in known:
                with suppress(FileNotFoundError):  # The service may be running.
                    os.chown(path.name, *owner, dir_fd=parent, follow_symlinks=False)


def refuse_root(data_dir: Path) -> None:
    """For a command whose files the service must be able to read at once."""
    if owner := _other_owner(data_dir):
        raise ConfigurationError(
            f"The service could not read what root stores in {data_dir}: run this as its user, {owner[0]}"
        )


def _other_owner(data_dir: Path) -> tuple[int, int] | None:
    """The user and group that the store, or the place for it, belongs to. None unless we are root."""
    if os.geteuid():
        return None
    status = next(filter(Path.exists, (data_dir / STORE_ID_FILE, data_dir, *data_dir.parents))).stat()
    return (status.st_uid, status.st_gid) if status.st_uid else None


def _entries(data_dir: Path, enter: Callable[[Path], bool]) -> Iterator[tuple[Path, int]]:
    """Each with its open folder. No link below ``data_dir`` is followed, wherever its owner points one."""
    with suppress(FileNotFoundError):
        for parent, folders, files, descriptor in os.fwalk(f"{data_dir}/"):
            yield from ((Path(parent, name), descriptor) for name in (*folders, *files))
            folders[:] = [name for name in folders if enter(Path(parent, name))]
