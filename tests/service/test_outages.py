"""Nothing is acknowledged that cannot be kept, and nothing acknowledged is lost."""

import os
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from benchmarks.fault_run import children_of, fault_run
from nodulecad.errors import UnavailableError
from tests.support.environment import need_tool
from tests.support.peers import Postgres
from tests.support.service import Service, chest, eventually


def assert_out_of_resources(service):
    assert service.push(chest()).Status == 0xA700
    assert service.detect(chest()).status_code == service.http.get("/ready").status_code == 503
    assert service.http.get("/health").status_code == 200


def test_random_kills(tmp_path, new_database):
    result = fault_run(tmp_path, images=24, kills=3, extra_workers=1, **new_database())
    assert (result.acknowledged, result.lost, result.under_two_uids, result.not_done) == (24, 0, 0, 0)
    assert result.kills == 3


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


def test_too_little_free_disk(tmp_path):
    with Service(tmp_path, min_free_mb=10**12) as service:
        assert_out_of_resources(service)
        assert not service.stored_files()


@pytest.mark.own_network
def test_a_disk_that_fills_in_mid_image(tmp_path):
    (data := tmp_path / "data").mkdir()
    subprocess.run([need_tool("mount"), "-t", "tmpfs", "-o", "size=16m", "none", data], check=True)
    try:
        with Service(tmp_path, min_free_mb=0) as service:
            (data / "ballast").write_bytes(bytes(shutil.disk_usage(data).free - 200_000))
            assert service.push(chest()).Status == 0xA700
            assert service.detect(chest()).status_code == 503
            assert not service.stored_files()
            (data / "ballast").unlink()
            assert service.detect(chest()).json()["status"] == "done"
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
