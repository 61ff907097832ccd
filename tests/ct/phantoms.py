"""Chests of known geometry, cut into slices in any way."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from pydicom import Dataset, uid

from nodulecad.ct.lists import MarkerList
from nodulecad.ct.volume import Volume
from tests.support.dicom_files import radiograph_dataset, save

SUPINE = ((1, 0, 0), (0, 1, 0))
PRONE = ((-1, 0, 0), (0, -1, 0))
FEET_FIRST = ((-1, 0, 0), (0, 1, 0))
TILTED = ((1, 0, 0), (0, np.cos(0.25), -np.sin(0.25)))
EVEN = np.arange(-70, 70.1, 2.0)
PIXELS, PIXEL_MM = (112, 192), (1.25, 1.0)


@dataclass
class Ball:
    centre: tuple
    diameter: float | tuple
    hu: float = 30


def inside(points, centre, radii):
    radii = np.broadcast_to(radii, 3)
    depth = (1 - np.linalg.norm((points - centre) / radii, axis=-1)) * radii.min()
    return (0.5 + depth).clip(0, 1)


def body(points):
    """With two lungs, which reach from z = -60 to 60 around x = -45 and 45."""
    hu = -1000 + 1040 * inside(points, (0, 0, 0), (92, 64, 1e4))
    for x in (-45, 45):
        hu += (-860 - hu) * inside(points, (x, 0, 0), (34, 46, 60))
    return hu


@cache
def pixel_offsets(steps):
    return np.tensordot(np.indices(PIXELS), steps, (0, 0))


@lru_cache(maxsize=512)
def body_slice(origin, steps):
    return body(origin + pixel_offsets(steps))


def with_balls(hu, points, balls):
    for ball in balls:
        radii = np.asarray(ball.diameter) / 2
        if np.abs(points[..., 2] - ball.centre[2]).min() < radii.max() * (1 + 0.5 / radii.min()):
            hu = hu + (ball.hu - hu) * inside(points, ball.centre, radii)
    return hu


def density(points, balls):
    return with_balls(body(points), points, balls)


def slice_of(origin, steps, balls):
    return with_balls(body_slice(origin, steps), origin + pixel_offsets(steps), balls).round()


def chest(*balls, axes=SUPINE, heights=EVEN):
    column_step, row_step = np.array(axes) * np.array(PIXEL_MM)[::-1, None]
    heights = np.sort(heights)[:: 1 if np.cross(*axes)[2] > 0 else -1]
    origins = np.outer(heights, [0, 0, 1]) - PIXELS[0] / 2 * row_step - PIXELS[1] / 2 * column_step
    steps = tuple(row_step), tuple(column_step)
    return Volume(
        voxels=np.array([slice_of(tuple(origin), steps, balls) for origin in origins], dtype=np.int16),
        origins=origins,
        column_step=column_step,
        row_step=row_step,
        thickness=2.0,
        slice_uids=tuple(f"1.2.3.9.{index}" for index in range(len(origins))),
        frame_of_reference_uid="1.2.3.8",
    )


def write_series(volume, folder, **attributes):
    steps = np.array([volume.column_step, volume.row_step])
    header = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.9",
        "FrameOfReferenceUID": volume.frame_of_reference_uid,
        "ImageOrientationPatient": (steps / np.linalg.norm(steps, axis=1)[:, None]).ravel().round(6).tolist(),
        "PixelSpacing": list(PIXEL_MM),
        "SliceThickness": volume.thickness,
        "RescaleIntercept": -1024,
        "RescaleSlope": 1,
    }
    return [
        save(
            radiograph_dataset(
                (hu + 1024).astype(np.uint16),
                **header
                | {"SOPInstanceUID": name, "ImagePositionPatient": origin.round(4).tolist()}
                | attributes,
            ),
            folder / f"{name}.dcm",
        )
        for hu, origin, name in zip(volume.voxels, volume.origins, volume.slice_uids, strict=True)
    ]


def as_enhanced(slices):
    """The first slice, made into a multi-frame image of them all."""

    def item(**attributes):
        dataset = Dataset()
        dataset.update(attributes)
        return [dataset]

    image = slices[0]
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = uid.EnhancedCTImageStorage
    image.NumberOfFrames, image.PixelData = len(slices), b"".join(each.PixelData for each in slices)
    image.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=image.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=image.PixelSpacing, SliceThickness=image.SliceThickness),
    )
    image.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=each.ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=each.RescaleIntercept),
        )[0]
        for each in slices
    ]
    del image.ImagePositionPatient, image.ImageOrientationPatient, image.PixelSpacing, image.RescaleIntercept
    return image


def marker(x=0, y=0, z=0, score=0.9, **more):
    return {"x": x, "y": y, "z": z, "score": score, **more}


def listing(systems, **fields):
    """A list from {name: markers}. A system named after a type detects that type."""
    systems = [
        {"name": name, "detects": name if name.endswith("solid") else None, "markers": markers}
        for name, markers in systems.items()
    ]
    return MarkerList.parse({"study_uid": "1.2.3", "systems": systems, **fields}, "the list")
