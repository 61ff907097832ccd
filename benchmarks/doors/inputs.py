"""The small and the large input of each feature, by their descriptions."""

import csv
import shutil

from benchmarks import workload
from benchmarks.ct_speed import crowded_lists, thin_series
from tests.support.dicom_files import save
from tests.support.environment import SHARED_DATA

_SCAN = SHARED_DATA / "dicom/ct_lidc_0003"
_BOX_COLUMNS = ("image", "x", "y", "width", "height")
_LIST_COLUMNS = ("seriesuid", "x", "y", "z", "score", "diameter_mm")


class Inputs:
    def __init__(self, folder, scale):
        folder.mkdir()
        self._folder, self._scale = folder, scale
        self.radiographs = {
            f"{side} px": save(workload.radiograph(0, side), folder / f"{side}.dcm") for side in (1024, 3000)
        }
        real_slices = len(list(_SCAN.iterdir()))
        self.scans = {f"{count} slices": self._scan(count) for count in self.counts(real_slices, 500)}
        self.lists = {f"16 lists of {count}": crowded_lists(count)[0] for count in self.counts(200, 2000)}
        self.list_files = {name: self._list_files(name, each) for name, each in self.lists.items()}

    def counts(self, small, large):
        """The small alone, where the scale leaves the large no larger."""
        return sorted({small, max(small, round(large * self._scale))})

    def normal_images(self, count):
        folder = self._new_folder(f"normal-{count}")
        for file in sorted(SHARED_DATA.glob("nih/calibration/*"))[:count]:
            shutil.copy(file, folder)
        return folder

    def data_set(self, count):
        """NIH's first images with boxes."""
        folder = self._new_folder(f"boxes-{count}")
        with (SHARED_DATA / "nih/boxes.csv").open(newline="") as file:
            boxes = [
                box for box in csv.DictReader(file) if (SHARED_DATA / "nih/valid" / box["image"]).exists()
            ]
        images = list(dict.fromkeys(box["image"] for box in boxes))[:count]
        for image in images:
            shutil.copy(SHARED_DATA / "nih/valid" / image, folder)
        _write_csv(folder / "boxes.csv", _BOX_COLUMNS, [box for box in boxes if box["image"] in images])
        return folder

    def _new_folder(self, name):
        (folder := self._folder / name).mkdir()
        return folder

    def _scan(self, count):
        folder = self._new_folder(f"scan-{count}")
        thin_series(_SCAN, folder, count)
        return folder

    def _list_files(self, name, listed):
        folder = self._new_folder(name)
        files = {system.name: folder / f"{system.name}.csv" for system in listed.systems}
        for system in listed.systems:
            rows = [dict(marker) | {"seriesuid": "1"} for marker in system.markers]
            _write_csv(files[system.name], _LIST_COLUMNS, rows)
        return files


def _write_csv(path, columns, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
