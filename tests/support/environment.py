"""What a test needs from the machine. A test skips without it, except in CI, where it fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and no test may skip in CI")
    pytest.skip(reason)


def need_tool(name):
    """The path of a system program. Virtual environments are left out: pynetdicom has a storescu too."""
    folders = [folder for folder in os.get_exec_path() if not (Path(folder).parent / "pyvenv.cfg").exists()]
    found = shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))
    return found or missing(f"{name} is not installed")


def need_shared_data():
    return SHARED_DATA if SHARED_DATA.is_dir() else missing("../shared/data is not here")


def own_network():
    """What to put before a command to run it with no interface but loopback, and with mounts of its own."""
    namespaces = [need_tool("unshare"), "--net", "--mount", "--map-root-user"]
    isolated = [*namespaces, "sh", "-c", f'{need_tool("ip")} link set lo up && "$@"', "-"]
    if subprocess.run([*isolated, "true"], check=False, capture_output=True).returncode:
        missing("Network namespaces are not allowed here")
    return isolated
