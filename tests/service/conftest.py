from contextlib import ExitStack, closing, contextmanager
from queue import Empty

import pydicom
import pytest

from nodulecad.demo.local_pacs import LocalPacs
from tests.support.peers import Postgres
from tests.support.service import Service


class Inbox(LocalPacs):
    """A PACS that the tests of a module share, each looking only at its own study."""

    def __init__(self, folder, port=None):
        super().__init__(folder, port)
        self._all = []

    def reports(self, study_uid=None):
        try:
            while True:
                self._all.append(pydicom.dcmread(self.received.get_nowait()))
        except Empty:
            return [report for report in self._all if study_uid in (None, report.StudyInstanceUID)]

    def forget(self):
        self.reports()
        self._all.clear()


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def database_kind(request):
    return request.param


@pytest.fixture(scope="session")
def new_database(request, database_kind):
    """Makes the settings of an empty database."""
    if database_kind == "sqlite":
        return dict
    server = request.getfixturevalue("postgres")
    return lambda: {"database_url": server.new_database()}


@pytest.fixture(scope="session")
def pacs(tmp_path_factory):
    with closing(Inbox(tmp_path_factory.mktemp("pacs"))) as inbox:
        yield inbox


@contextmanager
def checked_service(folder, **settings):
    with Service(folder, **settings) as running:
        yield running
        log = running.log.read_text()
    assert '"unexpected error"' not in log
    assert '"request failed"' not in log
    for patient_data in ("Test^Patient", "1.2.826.0.1.3680043", "19600229"):
        assert patient_data not in log


@pytest.fixture(scope="package")
def running_services():
    """pytest would start a parametrised service anew whenever the database changes, twice in each file."""
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture(scope="package")
def service(tmp_path_factory, running_services, database_kind, new_database, pacs):
    """On each database in turn."""
    stack, by_database = running_services
    if database_kind not in by_database:
        settings = {"destinations": [pacs.destination], "series_quiet_seconds": 1.5, **new_database()}
        folder = tmp_path_factory.mktemp("service")
        by_database[database_kind] = stack.enter_context(checked_service(folder, **settings))
    return by_database[database_kind]


@pytest.fixture(scope="package")
def plain_service(tmp_path_factory):
    """For what does not depend on the database."""
    with Service(tmp_path_factory.mktemp("plain")) as running:
        yield running
