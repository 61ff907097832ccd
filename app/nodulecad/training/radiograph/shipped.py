"""What the shipped view and lesion networks learn from."""

from pathlib import Path

from nodulecad.radiograph.image import Picture
from nodulecad.training.radiograph.fields import Field, read_fields
from nodulecad.training.radiograph.image_lists import ListedImage, read_listed
from nodulecad.training.radiograph.montgomery import read_montgomery
from nodulecad.training.radiograph.not_chests import side_views
from nodulecad.training.radiograph.thumbnails import MaskedChest, shrink
from nodulecad.training.radiograph.view_examples import read_chests

_REPEATS = {"hannover": 3}
"""The few images of the second hospital are drawn more often."""

_REAL_OTHER_REPEATS = 8


def lesion_fields(data: Path, large: Path | None, models: Path, work: Path) -> list[Field]:
    listed = read_listed(data, large, "train")
    cases = [image.case for image in listed if image.frontal]
    cleared = {image.case.name: image.cleared for image in listed}
    fields = read_fields(cases, models, cache=work / "fine-fields", cleared=cleared)
    repeats = {image.case.name: _repeats(image) for image in listed}
    return [field for field in fields for _ in range(repeats[field.name])]


def view_pictures(
    data: Path, large: Path | None, models: Path, work: Path
) -> tuple[list[MaskedChest], list[Picture]]:
    """Frontal chests; and lateral views and abdomens, real or projected from CT."""
    listed = read_listed(data, large, "train")
    cases = [image.case for image in listed if image.frontal for _ in range(_repeats(image))]
    chests = read_montgomery(data / "montgomery") + read_chests(cases, models, work / "thumbnails")
    scans = sorted((large / "ct_scans" / "train").iterdir()) if large else [data / "dicom" / "ct_lidc_0003"]
    real = [shrink(image.case.read()) for image in listed if not image.frontal]
    return chests, _REAL_OTHER_REPEATS * real + [view for scan in scans for view in side_views(scan)]


def _repeats(image: ListedImage) -> int:
    return _REPEATS.get(image.source, 1)
