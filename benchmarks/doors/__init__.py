"""Every feature through each of its doors, on a small and a large input. The scale applies to the large."""

from benchmarks.doors import in_service, without_service
from benchmarks.doors.inputs import Inputs
from tests.support.environment import SHARED_DATA


def measure(folder, scale):
    if not SHARED_DATA.is_dir():
        yield "skipped: it needs ../shared/data"
        return
    inputs = Inputs(folder / "inputs", scale)
    yield from without_service.rows(inputs, folder)
    yield from in_service.rows(inputs, folder)
