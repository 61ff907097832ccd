import subprocess
import sys


def test_the_demo_shows_markers_and_exits_when_there_is_no_terminal():
    command = [sys.executable, "-m", "nodulecad", "demo"]
    shown = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    ).stdout
    for expected in ("Comprehensive 3D SR", "\nright ", "\nleft ", "research use"):
        assert expected in shown
