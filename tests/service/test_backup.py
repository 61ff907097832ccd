"""``nodulecad backup`` and ``restore``, also while images come and go."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from nodulecad.errors import ConfigurationError
from nodulecad.pipeline.admin import backup
from nodulecad.pipeline.admin.doctor import run_checks
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings
from nodulecad.storage import snapshots
from nodulecad.storage.ownership import handing_over, refuse_root
from tests.support.environment import missing
from tests.support.service import Service, chest, eventually


def holds(folder, text):
    return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_running_service_is_backed_up_and_restored(tmp_path, new_database, pacs, monkeypatch):
    analysed, queued, late, erased = (
        chest(PatientID=name) for name in ("DONE", "QUEUED", "LATE", "ERASED-7")
    )
    with Service(tmp_path / "old", destinations=[pacs.destination], **new_database()) as old:
        document = old.detect(analysed).json()
        report = old.http.get(f"/studies/{analysed.StudyInstanceUID}/report").content
        old.stop()
        old.settings["workers"] = 0
        old.start().push(queued)
        run = old.run("backup", tmp_path / "backup")
        assert (run.returncode, "3 file(s)" in run.stdout) == (0, True), run.stderr
        assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "backup").rglob("*"))

        # After the first snapshot a study is erased, and after each an image arrives.
        old.push(erased)
        changes = [
            lambda: old.http.delete(f"/studies/{erased.StudyInstanceUID}").raise_for_status(),
            lambda: old.push(late),
        ]

        def snapshot_then_change(*arguments, write=snapshots.write_snapshot):
            named = write(*arguments)
            changes.pop(0)()
            return named

        monkeypatch.setattr(snapshots, "write_snapshot", snapshot_then_change)
        busy = tmp_path / "busy"
        assert backup.back_up(Settings(**old.settings), busy) == backup.Copied(files=3, missing=0)
        assert not changes
        assert not holds(busy, "ERASED-7")
        assert not holds(busy / "files", late.SOPInstanceUID)

    # A copy made by hand has files that arrived after its database was copied.
    shutil.copytree(old.settings["data_dir"] / "files", tmp_path / "backup" / "files", dirs_exist_ok=True)
    new = Service(tmp_path / "new", destinations=[pacs.destination], **new_database())
    run = new.run("restore", tmp_path / "backup")
    assert run.returncode == 0, run.stderr
    assert len(new.stored_files()) == 3
    assert holds(new.settings["data_dir"] / "audit", analysed.StudyInstanceUID)
    with new:
        assert new.settled(analysed.StudyInstanceUID) == document
        assert new.http.get(f"/studies/{analysed.StudyInstanceUID}/report").content == report
        new.delivered(queued.StudyInstanceUID)
        assert new.settled(queued.StudyInstanceUID)["markers"]

    settings = Settings(**new.settings)
    monkeypatch.undo()
    with pytest.raises(ConfigurationError, match="in use already"):
        backup.restore(settings, busy)
    with pytest.raises(ConfigurationError, match="not empty"):
        backup.back_up(settings, busy)
    min(new.stored_files()).unlink()
    assert backup.back_up(settings, tmp_path / "damaged").missing == 1


def test_the_first_releases_data_is_backed_up_as_it_is(tmp_path):
    """So that the release before can still open the copy, if an upgrade has to be undone."""
    (data := tmp_path / "data").mkdir()
    with closing(sqlite3.connect(data / "nodulecad.sqlite")) as database:
        database.executescript((Path(__file__).with_name("stored") / "0001.sql").read_text())
        (data / "store-id").write_text(database.execute("SELECT id FROM store").fetchone()[0])
        before = sorted(database.iterdump())
    backup.back_up(Settings(data_dir=data), tmp_path / "backup")
    backup.restore(Settings(data_dir=tmp_path / "restored"), tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "restored" / "nodulecad.sqlite")) as database:
        assert sorted(database.iterdump()) == before


def test_a_backup_by_root_leaves_the_audit_log_to_the_services_user(tmp_path):
    if os.geteuid():
        missing("Only root can give a file away")
    settings = Settings(data_dir=tmp_path / "data")
    Runtime.open(settings).database.engine.dispose()
    os.chown(settings.data_dir / "store-id", 10001, 10001)
    backup.back_up(settings, tmp_path / "backup")
    (month,) = (settings.data_dir / "audit").iterdir()
    assert (month.stat().st_uid, json.loads(month.read_text())["action"]) == (10001, "backup")


def test_root_leaves_nothing_of_its_own_in_the_services_folder(tmp_path, monkeypatch):
    if os.geteuid():
        missing("Only root can give a file away")
    home, elsewhere = tmp_path / "home", tmp_path / "elsewhere"
    home.mkdir()
    os.chown(home, 10001, 10002)
    (elsewhere / "roots").mkdir(parents=True)
    data = home / "new" / "data"
    monkeypatch.setenv("NODULECAD_DATA_DIR", str(data))
    monkeypatch.setenv("NODULECAD_MIN_FREE_MB", "0")
    assert all(check.ok for check in run_checks(None))
    (day,) = (data / "files").iterdir()
    day.rmdir()  # As on the next day.
    assert all(check.ok for check in run_checks(None))
    monkeypatch.undo()
    backup.back_up(Settings(data_dir=data), tmp_path / "backup")
    backup.restore(Settings(data_dir=home / "restored"), tmp_path / "backup")
    with handing_over(data):
        (data / "link").symlink_to(elsewhere)
    assert day.is_dir()
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in home.rglob("*")} == {(10001, 10002)}
    assert elsewhere.stat().st_uid == (elsewhere / "roots").stat().st_uid == 0
    with pytest.raises(ConfigurationError, match="run this as its user, 10001"):
        refuse_root(data)


def test_what_is_no_store_or_no_whole_backup_is_refused_and_nothing_is_left(tmp_path):
    settings = Settings(data_dir=tmp_path / "data")
    with pytest.raises(ConfigurationError, match="Nothing is stored"):
        backup.back_up(settings, tmp_path / "backup")
    with pytest.raises(ConfigurationError, match="not a finished backup"):
        backup.restore(settings, tmp_path)
    assert not any(tmp_path.iterdir())

    (tmp_path / "store-id").write_text("1")
    with pytest.raises(ConfigurationError, match="no sqlite database"):
        backup.restore(settings, tmp_path)
    (tmp_path / "nodulecad.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(ConfigurationError, match="not a database"):
        backup.restore(settings, tmp_path)
    assert not any(settings.data_dir.iterdir())


def test_erasing_during_a_long_read_holds_up_nobody_and_is_finished_after_it(plain_service):
    image, data = chest(PatientID="ERASED-8"), plain_service.settings["data_dir"]
    plain_service.detect(image)
    with closing(sqlite3.connect(data / "nodulecad.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM studies").fetchall()
        start = time.monotonic()
        plain_service.http.delete(f"/studies/{image.StudyInstanceUID}").raise_for_status()
        assert plain_service.push(chest()).Status == 0
        assert time.monotonic() - start < 6
    eventually(
        lambda: not any(b"ERASED-8" in file.read_bytes() for file in data.glob("nodulecad.sqlite*")), 20
    )
