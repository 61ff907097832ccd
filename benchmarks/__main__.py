"""Measure each row of docs/performance.md beside its baseline. It needs what .ci/run installs."""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.environment import own_network

PARTS = (
    "throughput",
    "receiving",
    "sending",
    "decoding",
    "reading",
    "starting",
    "scaling",
    "memory",
    "beside_ct",
    "backfilling",
    "doors",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the numbers of images")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for part in options.parts or PARTS:
        if (
            part in ("receiving", "backfilling", "doors") and not options.isolated
        ):  # Orthanc binds every interface.
            again = [sys.executable, "-m", "benchmarks", part, "--scale", str(options.scale), "--isolated"]
            subprocess.run([*own_network(), *again], check=True)
            continue
        with tempfile.TemporaryDirectory(prefix="nodulecad-benchmark-") as folder:
            for row in importlib.import_module(f"benchmarks.{part}").measure(Path(folder), options.scale):
                print(f"{part:<12}{row}", flush=True)


if __name__ == "__main__":
    main()
