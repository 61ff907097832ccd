"""How long the commands take to start."""

import numpy as np

from benchmarks import workload
from nodulecad.settings import usable_cores
from tests.support.service import Service


def measure(folder, _scale):
    service = Service(folder, workers=usable_cores())
    file = workload.radiograph_files(folder / "images")[0]
    for arguments in (["--help"], ["detect", file]):
        seconds = workload.times(lambda arguments=arguments: service.run(*arguments).check_returncode(), 5)
        yield f"nodulecad {arguments[0]}: {np.median(seconds):.2f} s"
    starts = []
    for _ in range(4):
        starts += workload.times(service.start, 1).tolist()
        service.stop()
    yield f"serve until ready: {np.median(starts[1:]):.2f} s, and {starts[0]:.2f} s on an empty folder"
