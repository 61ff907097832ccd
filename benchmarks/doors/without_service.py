"""The Python API, and the commands that need no service."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import nodulecad
from benchmarks.doors.stopwatch import row
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.radiograph.site_points import FEWEST_NORMALS
from tests.support.environment import SHARED_DATA
from tests.support.service import Service

_EXAMPLES, _LUNA = Path(__file__).parents[2] / "examples/ct", SHARED_DATA / "luna16"
_CT_EVALUATIONS = {
    "30 scans": [_EXAMPLES / name for name in ("a.csv", "nodules.csv", "ids.csv")],
    "888 scans": [_LUNA / name for name in ("markers/deeplung.csv", "annotations.csv", "seriesuids.csv")],
}


def command(service, *arguments):
    """With the service's settings, whether or not it runs."""
    line = [sys.executable, "-m", "nodulecad", *map(str, arguments)]
    done = subprocess.run(line, env=service.environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments[0]}: {done.stdout}{done.stderr}"


def rows(inputs, folder):
    run = partial(command, Service(folder / "commands"))
    yield row("--help", "command", run, {"no input": "--help"})
    yield row("detect", "Python", nodulecad.detect, inputs.radiographs, repeats=3)
    yield row("detect", "command", partial(run, "detect"), inputs.radiographs)
    for form in ReportFormat:
        report = partial(run, "detect", "--report", folder / form, "--format", form)
        yield row(f"report, {form}", "command", report, inputs.radiographs)

    yield row("detect-ct", "Python", nodulecad.detect_ct, inputs.scans)
    yield row("detect-ct", "command", partial(run, "detect-ct"), inputs.scans)

    def fuse(files):
        run("fuse", *files.values(), "--csv", folder / "fused.csv")

    nodulecad.fuse({"imports": _EXAMPLES / "a.csv"})
    yield row("fuse", "Python", nodulecad.fuse, inputs.list_files)
    yield row("fuse", "command", fuse, inputs.list_files)

    def evaluate_ct(files):
        run("evaluate", "ct", files[0], "--reference", files[1], "--scans", files[2])

    yield row("evaluate ct", "Python", lambda files: nodulecad.evaluate_ct(*files), _CT_EVALUATIONS)
    yield row("evaluate ct", "command", evaluate_ct, _CT_EVALUATIONS)

    data_sets = {f"{count} images": inputs.data_set(count) for count in inputs.counts(6, 60)}
    yield row("evaluate radiograph", "Python", nodulecad.evaluate_radiographs, data_sets)
    yield row("evaluate radiograph", "command", partial(run, "evaluate", "radiograph"), data_sets)

    def set_points(images):
        run("operating-points", images, "--out", mkdtemp(dir=folder))

    # A few of the images are left out, as partly seen.
    normals = {
        f"{count} images": inputs.normal_images(count) for count in inputs.counts(FEWEST_NORMALS + 10, 160)
    }
    yield row("operating-points", "command", set_points, normals)
