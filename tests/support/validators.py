"""Independent validators of DICOM objects. Each exits with 0 on some errors, so their words are read."""

import subprocess
from pathlib import Path

from pydicom import dcmread

from tests.support.environment import missing, need_tool

PIXELMED = Path("/usr/share/java/pixelmed.jar")


def _lines(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return done.returncode, (done.stdout + done.stderr).splitlines()


def assert_valid(path):
    """By dciodvfy, and by DCMTK's reader for structured reports or presentation states."""
    _, lines = _lines(need_tool("dciodvfy"), path)
    assert lines, "dciodvfy did not name the kind of object"
    assert not [line for line in lines if line.startswith(("Error", "Abort"))], "\n".join(lines)
    header = dcmread(path, specific_tags=["Modality"])
    tool = {"SR": "dsrdump", "PR": "dcmpschk"}.get(header.Modality)
    # dcmpschk takes the bytes of UTF-8 for control characters.
    if tool and (tool, header.get("SpecificCharacterSet")) != ("dcmpschk", "ISO_IR 192"):
        status, lines = _lines(need_tool(tool), path)
        assert status == 0, "\n".join(lines)
        assert not [line for line in lines if line.startswith(("E:", "F:"))], "\n".join(lines)
        assert tool == "dsrdump" or any("Test passed" in line for line in lines), "\n".join(lines)


def assert_valid_tid1500(path):
    """By PixelMed, the only one that knows the template. It takes about 6 s."""
    if not PIXELMED.is_file():
        missing("PixelMed is not installed")
    _, lines = _lines(
        need_tool("java"),
        *(f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprGrp", "ExprOp", "TotalOp")),
        *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", PIXELMED),
        *("com.pixelmed.validate.DicomSRValidator", "-checkcontentitemorder", "-checktemplateid", path),
    )
    assert any("Found Root Template TID_1500" in line for line in lines), "\n".join(lines)
    assert not [line for line in lines if line.startswith("Error")], "\n".join(lines)
