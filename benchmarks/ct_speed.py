"""CPU time of the CT path: python benchmarks/ct_speed.py DATA"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pydicom import dcmread, uid

from nodulecad.ct.analysis import analyse
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.lists import MarkerList, SystemList
from nodulecad.ct.marker_csv import read_marks
from nodulecad.dicom.ct_series import read_series
from nodulecad.dicom.scan_files import find_scans

SYSTEMS = ("deeplung", "res18se")
SLICES = 500


def command(*arguments):
    """Run nodulecad, and return its CPU seconds, start-up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "nodulecad", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def thin_series(source, folder, count=SLICES):
    """The real series over the same length in so many slices, each the nearest's copy, still in JPEG-LS."""
    slices = sorted(map(dcmread, source.iterdir()), key=lambda each: each.ImagePositionPatient[2])
    heights = [float(each.ImagePositionPatient[2]) for each in slices]
    for index, z in enumerate(np.linspace(heights[0], heights[-1], count)):
        nearest = slices[np.abs(np.subtract(heights, z)).argmin()]
        nearest.ImagePositionPatient[2] = round(z, 3)
        nearest.SOPInstanceUID = f"1.2.3.{index}"
        nearest.save_as(folder / f"{index}.dcm")
    return slices[0].SeriesInstanceUID


def crowded_lists(count):
    """Sixteen lists of so many markers of 4 to 30 mm, anywhere in a cube of 30 cm."""
    rng = np.random.default_rng(0)
    fields, low, high = ("x", "y", "z", "score", "diameter_mm"), (0, 0, 0, 0, 4), (300, 300, 300, 1, 30)
    rows = rng.uniform(low, high, (16, count, len(fields))).tolist()
    markers = [[dict(zip(fields, row, strict=True)) for row in own] for own in rows]
    systems = [{"name": str(index), "markers": own} for index, own in enumerate(markers)]
    return [MarkerList.parse({"study_uid": "1", "systems": systems}, "list")]


def uncompressed_series(source, folder, count=300):
    """The real series, repeated to so many slices and stored as most scanners send them."""
    volume, image = read_series(source.iterdir()), dcmread(next(source.iterdir()))
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    for index in range(count):
        stored = volume.voxels[index % len(volume.voxels)] - int(image.RescaleIntercept)
        image.add_new("PixelData", "OW", stored.tobytes())
        image.ImagePositionPatient[2], image.SOPInstanceUID, image.InstanceNumber = (
            index,
            f"1.2.{index}",
            index,
        )
        image.save_as(folder / f"{index}.dcm")


def main(data, scratch):
    luna = data / "luna16"
    reference = ("--reference", luna / "annotations.csv", "--excluded", luna / "annotations_excluded.csv")
    files = {name: luna / f"markers/{name}.csv" for name in SYSTEMS}
    fuse = ["fuse", *files.values(), "--csv", scratch / "fused.csv"]
    for name, file in files.items():
        command("calibrate", file, *reference, "--out", scratch / name)
        fuse += ["--calibration", f"{name}={scratch / name}"]
    evaluate = ["evaluate", "ct", scratch / "fused.csv", *reference, "--scans", luna / "seriesuids.csv"]
    for arguments in (fuse, evaluate):
        print(f"{arguments[0]}, 888 scans: {np.median([command(*arguments) for _ in range(3)]):.1f} s")

    marks = {name: read_marks(file) for name, file in files.items()}
    calibrations = {name: Calibration.parse((scratch / name).read_bytes(), name) for name in SYSTEMS}

    def listed(scan):
        systems = [
            SystemList(name=name, markers=own[scan].markers()) for name, own in marks.items() if scan in own
        ]
        return MarkerList(study_uid="1", systems=systems)

    times = []
    for scan in marks["deeplung"]:
        body = listed(scan).model_dump_json().encode()
        start = time.process_time()
        analyse([MarkerList.parse(body, "list")], calibrations).model_dump_json()
        times.append(1000 * (time.process_time() - start))
    print(f"One scan's lists, JSON to JSON: median {np.median(times):.1f} ms, slowest {max(times):.0f} ms")

    for count in (200, 2000):
        lists, start = crowded_lists(count), time.process_time()
        analyse(lists, {})
        print(f"16 lists of {count} markers: {time.process_time() - start:.2f} s")

    (folder := scratch / "uncompressed").mkdir()
    uncompressed_series(data / "dicom/ct_lidc_0003", folder)
    start, wall = time.process_time(), time.perf_counter()
    (scan,) = find_scans([folder], print).values()
    scan.read()
    cpu, wall = time.process_time() - start, time.perf_counter() - wall
    print(f"A folder of 300 uncompressed slices to a volume: {cpu:.2f} s, {wall:.2f} s by the clock")

    (folder := scratch / "series").mkdir()
    lists = [listed(thin_series(data / "dicom/ct_lidc_0003", folder))]
    start = time.process_time()
    volume = read_series(folder.iterdir())
    read = time.process_time() - start
    findings = analyse(lists, calibrations, volumes=[volume]).findings
    total, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{SLICES} slices, {len(findings)} findings: {total:.1f} s ({read:.1f} s reading), {peak:.2f} GiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
