import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from pydicom.data import get_testdata_file

from tests.support.environment import missing, need_shared_data, own_network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SLOWEST_FIRST = ("review", "service", "archive", "training", "scale_space", "ct")


def pytest_configure(config):
    # Each core has its worker. A library's further threads would only spin while they wait for one.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # xdist would sort the files by their number of tests, and so start a folder's services again and again.
    config.option.loadscopereorder = False


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Folder by folder, with the quick ones last, so that all workers end together."""
    rank = {folder: index for index, folder in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: (rank.get(item.path.parent.name, len(rank)), item.path))


@pytest.fixture(scope="session")
def shared_data():
    return need_shared_data()


@pytest.fixture(scope="session")
def chest_file():
    """A real 15-bit MONOCHROME1 chest CR with several round opacities, from pydicom-data."""
    return Path(get_testdata_file("RG1_UNCR.dcm", download=False))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test marked ``own_network`` in a pytest of its own, where there is no interface but loopback."""
    if not pyfuncitem.get_closest_marker("own_network") or os.environ.get("IN_OWN_NETWORK"):
        return None
    command = [
        *own_network(),
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--disable-plugin-autoload",
        *("-p", "pytest_timeout"),
        pyfuncitem.nodeid,
    ]
    environment = os.environ | {"IN_OWN_NETWORK": "1"}
    inner = subprocess.run(
        command, cwd=pyfuncitem.config.rootpath, env=environment, capture_output=True, text=True
    )
    if inner.returncode:
        pytest.fail(inner.stdout + inner.stderr, pytrace=False)
    if skipped := re.search(r"SKIPPED .*?: (.*)", inner.stdout):
        missing(skipped[1])
    return True
