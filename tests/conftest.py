from pathlib import Path

import pytest
from hypothesis import settings
from pydicom.data import get_testdata_file

from tests.support.environment import need_shared_data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    return need_shared_data()


@pytest.fixture(scope="session")
def chest_file():
    """A real 15-bit MONOCHROME1 chest CR with several round opacities, from pydicom-data."""
    return Path(get_testdata_file("RG1_UNCR.dcm", download=False))
