"""Images to send, and the sending of them."""

import time
from functools import cache

import cv2
import numpy as np
import pydicom
from pydicom.uid import generate_uid

from nodulecad.demo.round_trip import sample_chest
from nodulecad.image_files import read_radiograph_file
from tests.support.dicom_files import radiograph_dataset, save
from tests.support.environment import SHARED_DATA
from tests.support.peers import dcmtk
from tests.support.service import eventually

VARIETY = 12


@cache
def picture(number, side):
    """12 bits: an NIH image enlarged where ../shared is here, else pydicom-data's chest."""
    files = sorted(SHARED_DATA.glob("nih/calibration/*"))[:VARIETY] or [sample_chest()]
    pixels = read_radiograph_file(files[number % len(files)]).pixels.astype(np.float32)
    enlarged = cv2.resize(cv2.normalize(pixels, None, 50, 4000, cv2.NORM_MINMAX), (side, side))
    # Enlarging leaves the low bits smooth, and such a picture would flatter every codec.
    return (enlarged + np.random.default_rng(number).normal(0, 6, enlarged.shape)).astype(np.uint16)


def radiograph(number, side=2048):
    return radiograph_dataset(picture(number % VARIETY, side), BitsStored=12, PixelSpacing=[358 / side] * 2)


def radiograph_files(folder, side=2048, converter=None):
    folder.mkdir(exist_ok=True)
    files = [
        save(radiograph(number, side), folder / f"{side}-{converter}-{number}.dcm")
        for number in range(VARIETY)
    ]
    for file in files if converter else ():
        dcmtk(converter, file, file)
    return files


def ct_files(folder, count):
    """One series of 512 x 512 slices, with a real scanner's header where ../shared is here."""
    folder.mkdir()
    series = {
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": "1.2",
    }
    series |= {"SOPClassUID": pydicom.uid.CTImageStorage, "Modality": "CT", "ViewPosition": None}
    series["ImageOrientationPatient"] = [1, 0, 0, 0, 1, 0]
    slices = (
        radiograph_dataset(picture(0, 512), ImagePositionPatient=[0, 0, z], **series) for z in range(count)
    )
    real = sorted(SHARED_DATA.glob("dicom/ct_lidc_0003/*"))[:1]
    rest = [element for file in real for element in pydicom.dcmread(file, stop_before_pixels=True)]
    files = []
    for number, image in enumerate(slices):
        image.update({element.tag: element for element in rest if element.tag not in image})
        files.append(save(image, folder / f"{number}.dcm"))
    return files


def as_new_study(images, folder):
    """The files of one series, under new UIDs."""
    study, series = generate_uid(), generate_uid()
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID = study, series
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
    return [save(image, folder / f"{number}.dcm") for number, image in enumerate(images)]


def push(port, files, count=None, offer="-xe", calling="STORESCU"):
    """Seconds that DCMTK takes on one association. With a count it sends that many, each as a new study."""
    fresh = [] if count is None else ["+IR", 1, "+IS", 1]
    files = files if count is None else [files[number % len(files)] for number in range(count)]
    start = time.perf_counter()
    dcmtk("storescu", "-R", offer, *fresh, "-aet", calling, "-aec", "NODULECAD", "127.0.0.1", port, *files)
    return time.perf_counter() - start


def images_per_second(service, pacs, files, count, offer="-xe"):
    """From the first byte sent to the last report received."""
    start, before = time.perf_counter(), pacs.received.qsize()
    push(service.settings["dicom_port"], files, count, offer)
    eventually(lambda: pacs.received.qsize() - before >= count, 60 + count)
    seconds = time.perf_counter() - start
    assert not service.http.get("/failures").json()["failures"]
    return count / seconds


def times(work, count):
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return np.array(seconds)


def spread(seconds):
    return "median {:.0f} ms, 99th percentile {:.0f} ms".format(*np.percentile(seconds, [50, 99]) * 1000)
