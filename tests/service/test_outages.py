"""Nothing is acknowledged that cannot be kept, and nothing acknowledged is lost."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import text, update

from benchmarks.fault_run import children_of, fault_run
from nodulecad.demo.local_pacs import LocalPacs
from nodulecad.demo.local_service import free_port
from nodulecad.errors import UnavailableError
from nodulecad.pipeline.runtime import database_of
from nodulecad.settings import Settings
from nodulecad.storage.tables import Heartbeat, now
from tests.support.dicom_files import radiograph_dataset
from tests.support.environment import need_tool
from tests.support.peers import Postgres
from tests.support.service import Service, chest, eventually


def assert_out_of_resources(service, senders=1):
    """Every caller has its answer within 15 s."""
    with ThreadPoolExecutor(senders + 2) as callers:
        start = time.monotonic()
        pushes = [callers.submit(service.push, radiograph_dataset()) for _ in range(senders)]
        calls = [callers.submit(service.detect, chest()), callers.submit(service.http.get, "/ready")]
        assert [push.result().get("Status") for push in pushes] == senders * [0xA700]
        assert [call.result().status_code for call in calls] == [503, 503]
        assert time.monotonic() - start < 15
    assert service.http.get("/health").status_code == 200


def test_random_kills(tmp_path, new_database):
    result = fault_run(tmp_path, images=24, kills=3, extra_workers=1, **new_database())
    assert (result.acknowledged, result.lost, result.under_two_uids, result.not_done) == (24, 0, 0, 0)
    assert (result.kills, result.not_current) == (3, 0)


def test_a_database_crash(tmp_path, pacs):
    with (
        closing(Postgres()) as postgres,
        Service(tmp_path, database_url=postgres.new_database(), destinations=[pacs.destination]) as service,
    ):
        (worker,) = children_of(service.process.pid)
        os.kill(worker, signal.SIGSTOP)
        images = [chest() for _ in range(4)]
        assert [service.push(image).Status for image in images] == [0] * 4
        postgres.crash()
        os.kill(worker, signal.SIGCONT)
        assert_out_of_resources(service)

        postgres.start()
        for image in images:
            service.delivered(image.StudyInstanceUID)
            assert service.settled(image.StudyInstanceUID)["markers"]
        assert len(service.stored_files()) == 2 * len(images)


def test_postgresql_paused_locked_and_read_only(tmp_path, postgres):
    url = postgres.new_database()
    with Service(tmp_path, database_url=url) as service:
        study = service.detect(chest()).json()["study_uid"]
        with postgres.paused():
            assert_out_of_resources(service, senders=3)
        eventually(lambda: service.http.get("/ready").is_success)

        with psycopg.connect(url) as administrator:
            administrator.execute("SELECT * FROM studies FOR UPDATE")
            start = time.monotonic()
            assert service.push(chest(StudyInstanceUID=study)).Status == 0xA700
            assert time.monotonic() - start < 15
            assert service.push(chest()).Status == 0
        assert service.detect(chest(StudyInstanceUID=study)).json()["status"] == "done"

        with psycopg.connect(url, autocommit=True) as administrator:
            name = administrator.info.dbname
            administrator.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
            others = "FROM pg_stat_activity WHERE datname = %s AND pid != pg_backend_pid()"
            administrator.execute(f"SELECT pg_terminate_backend(pid) {others}", [name])
        assert_out_of_resources(service)
        service.kill()


def test_sqlite_locked_by_another_program(plain_service):
    with closing(sqlite3.connect(plain_service.settings["data_dir"] / "nodulecad.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_out_of_resources(plain_service, senders=3)
    assert plain_service.detect(chest()).json()["status"] == "done"


def test_a_role_that_may_not_create_a_schema_is_told_so(tmp_path, postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as administrator:
        administrator.execute("CREATE ROLE modest LOGIN; GRANT CREATE ON SCHEMA public TO modest")
    service = Service(tmp_path, database_url=url.replace("cad@", "modest@"))
    for command in ("serve", "doctor"):
        run = service.run(command)
        assert (run.returncode, "Traceback" in run.stderr) == (1, False)
        assert "permission denied for database" in run.stdout + run.stderr


def test_sigterm_is_heeded_while_the_start_waits_for_the_database(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        service = Service(tmp_path, database_url=f"postgresql://cad@127.0.0.1:{mute.getsockname()[1]}/cad")
        command = [sys.executable, "-m", "nodulecad", "serve"]
        with subprocess.Popen(command, env=service.environment) as process, mute.accept()[0]:
            process.terminate()
            assert process.wait(20) == 0


def test_jobs_are_taken_over_after_the_clock_was_set_back(tmp_path, new_database):
    port = free_port()
    destination = {"ae_title": "PACS", "host": "127.0.0.1", "port": port}
    with Service(tmp_path, destinations=[destination], **new_database()) as service:
        begun, retried = chest(), chest()
        service.push(retried)
        eventually(
            lambda: any(each["attempts"] for each in service.study(retried.StudyInstanceUID)["deliveries"])
        )
        (worker,) = children_of(service.process.pid)
        os.kill(worker, signal.SIGSTOP)
        service.push(begun)
        eventually(lambda: service.study(begun.StudyInstanceUID)["status"] == "running")
        service.kill()
        os.kill(worker, signal.SIGKILL)

        database = database_of(Settings(**service.settings))
        with database.maintaining() as session:
            session.execute(update(Heartbeat).values(seen_at=now() + timedelta(days=1)))
            jobs = "workflow_status" if database.is_sqlite else "dbos.workflow_status"
            later = ", ".join(
                f"{name} = {name} + 86400000" for name in ("created_at", "delay_until_epoch_ms")
            )
            session.execute(text(f"UPDATE {jobs} SET {later}"))
        with closing(LocalPacs(tmp_path / "pacs", port)):
            service.start()
            for image in (begun, retried):
                service.delivered(image.StudyInstanceUID)
        assert service.http.get("/ready").json()["workers"] == 1


def test_too_little_free_disk(tmp_path):
    with Service(tmp_path, min_free_mb=10**12) as service:
        assert_out_of_resources(service)
        assert not service.stored_files()


@pytest.mark.own_network
def test_a_disk_that_fills_in_mid_image_runs_out_of_inodes_or_turns_read_only(tmp_path):
    (data := tmp_path / "data").mkdir()
    subprocess.run(
        [need_tool("mount"), "-t", "tmpfs", "-o", "size=16m,nr_inodes=200", "none", data], check=True
    )
    try:
        with Service(tmp_path, min_free_mb=0) as service:
            (data / "ballast").write_bytes(bytes(shutil.disk_usage(data).free - 200_000))
            assert service.push(chest()).Status == 0xA700
            assert service.detect(chest()).status_code == 503
            assert not service.stored_files()
            (data / "ballast").unlink()
            assert service.detect(chest()).json()["status"] == "done"

            with suppress(OSError):
                for number in range(200):
                    (data / f"ballast{number}").touch()
            assert_out_of_resources(service)
            (data / "ballast0").unlink()
            assert_out_of_resources(service)
            assert not any((data / "pending").iterdir())
            for file in data.glob("ballast*"):
                file.unlink()

            for folder in (data / "files", data / "audit"):
                assert service.http.get("/ready").status_code == 200
                subprocess.run([need_tool("mount"), "--bind", "-o", "ro", folder, folder], check=True)
                assert_out_of_resources(service)
                subprocess.run([need_tool("umount"), "--lazy", folder], check=True)
    finally:
        subprocess.run([need_tool("umount"), "--lazy", data], check=True)


def test_a_job_past_its_time_limit_fails_and_the_next_is_served(tmp_path):
    with Service(tmp_path, job_seconds=4) as service:
        (worker,) = children_of(service.process.pid)
        os.kill(worker, signal.SIGSTOP)
        document = service.detect(chest()).json()
        assert (document["status"], document["markers"]) == ("failed", None)
        assert "limit of 4 s" in document["inputs"][0]["reason"]
        service.http.post(f"/studies/{document['study_uid']}/retry").raise_for_status()
        assert service.settled(document["study_uid"])["markers"]


def test_sigterm_finishes_the_work_in_hand_and_workers_end_with_the_service(tmp_path):
    with Service(tmp_path) as service:
        (worker,) = children_of(service.process.pid)
        os.kill(worker, signal.SIGSTOP)
        image = chest()
        service.push(image)
        eventually(lambda: service.study(image.StudyInstanceUID)["status"] == "running")
        service.process.terminate()
        eventually(lambda: "draining" in service.log.read_text())
        os.kill(worker, signal.SIGCONT)
        assert service.process.wait(60) == 0
        log = service.log.read_text()
        assert log.index("draining") < log.index('"status": "done"') < log.index("stopped")
        eventually(lambda: not is_running(worker))


def is_running(pid):
    state = subprocess.run(
        [need_tool("ps"), "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout
    return state.strip()[:1] not in ("", "Z")


def test_a_worker_elsewhere_does_the_work_but_only_if_it_sees_the_files(tmp_path, postgres, pacs):
    shared = {"database_url": postgres.new_database()}
    with Service(tmp_path, workers=0, destinations=[pacs.destination], **shared) as service:
        image = chest()
        service.push(image)
        with pytest.raises(UnavailableError, match="does not hold this database's files"):
            Service(tmp_path / "elsewhere", "worker", **shared).start()
        assert service.study(image.StudyInstanceUID)["status"] == "queued"
        with Service(tmp_path, "worker", **shared):
            service.delivered(image.StudyInstanceUID)
