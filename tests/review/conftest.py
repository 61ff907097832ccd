import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from nodulecad.demo.local_pacs import LocalPacs
from tests.review.steps import READ_KEY, REVIEW_KEY, WRITE_KEY
from tests.support.browser import chromium
from tests.support.service import Service

PATIENCE_MS = 60_000


@contextmanager
def empty_site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="package")
def sites(tmp_path_factory):
    """Two other origins on loopback. Only the first is in ALLOWED_ORIGINS."""
    folder = tmp_path_factory.mktemp("site")
    with empty_site(folder) as allowed, empty_site(folder) as foreign:
        yield allowed, foreign


@pytest.fixture(scope="package")
def pacs(tmp_path_factory):
    with closing(LocalPacs(tmp_path_factory.mktemp("pacs"))) as running:
        yield running


@pytest.fixture(autouse=True)
def without_earlier_reports(pacs):
    while not pacs.received.empty():
        pacs.received.get()


@pytest.fixture(scope="package")
def service(tmp_path_factory, pacs, sites):
    settings = {
        "destinations": [pacs.destination],
        "allowed_origins": [sites[0]],
        "series_quiet_seconds": 0.2,
    }
    with Service(tmp_path_factory.mktemp("service"), **settings) as running:
        yield running


@pytest.fixture(scope="package")
def locked_service(tmp_path_factory):
    keys = [
        {"name": "desk", "key": WRITE_KEY, "role": "write"},
        {"name": "ward", "key": READ_KEY},
        {"name": "reader", "key": REVIEW_KEY, "role": "review"},
    ]
    with Service(tmp_path_factory.mktemp("locked"), api_keys=keys) as running:
        yield running


@pytest.fixture
def empty_service(locked_service):
    for study in locked_service.http.get("/studies", params={"limit": 500}).json()["studies"]:
        locked_service.http.delete(f"/studies/{study['study_uid']}").raise_for_status()
    return locked_service


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A script error, an alert or a breach of the content security policy fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert not faults
