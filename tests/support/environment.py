"""What a test needs from the machine. A test skips without it, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and no test may skip in CI")
    pytest.skip(reason)


def need_tool(name):
    """The path of a system program."""
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return found or missing(f"{name} is not installed")


def need_shared_data():
    return SHARED_DATA if SHARED_DATA.is_dir() else missing("../shared/data is not here")
