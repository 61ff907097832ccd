"""One row: the time by the clock, and the CPU time of every process that takes part."""

import os
import time
from pathlib import Path

from benchmarks.fault_run import children_of

_TIMES_IN_STAT = slice(11, 15)
"""After the name in /proc/PID/stat: user and system time of the process, and of its ended children."""


def service_cpu(service):
    """Seconds so far, with its workers."""
    pids = [service.process.pid, *children_of(service.process.pid)] if service else []
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for each in fields for ticks in each[_TIMES_IN_STAT]) / os.sysconf("SC_CLK_TCK")


def own_cpu():
    """Seconds so far, with the commands that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def row(feature, door, work, cases, service=None, repeats=1):
    """``cases`` gives the argument of ``work`` by its description. Repeated work has a trial run first."""
    cells = []
    for name, argument in cases.items():
        if repeats > 1:
            work(argument)
        theirs, ours, wall = service_cpu(service), own_cpu(), time.perf_counter()
        for _ in range(repeats):
            work(argument)
        wall, ours = time.perf_counter() - wall, own_cpu() - ours
        cpu = ours + service_cpu(service) - theirs
        cells.append(f"{name}: {wall / repeats:.3f} s, CPU {cpu / repeats:.3f}")
    return f"{feature:<30}{door:<10}" + "".join(f"{cell:<46}" for cell in cells).rstrip()
