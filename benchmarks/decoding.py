"""From a compressed file to the working image, beside pydicom with python-gdcm."""

from functools import partial

import cv2
import numpy as np
import pydicom

from benchmarks import workload
from nodulecad.dicom.radiographs import read_radiograph
from nodulecad.radiograph.exposure import expose
from nodulecad.radiograph.image import Radiograph
from tests.support.encodings import stored_as


def ours(file):
    return expose(read_radiograph(file))


def with_gdcm(file):
    dataset = pydicom.dcmread(file)
    dataset.pixel_array_options(decoding_plugin="gdcm")
    return expose(Radiograph(pixels=dataset.pixel_array, stored_shape=dataset.pixel_array.shape))


def measure(folder, _scale):
    cv2.setNumThreads(1)
    for side in (2048, 3000):
        for way in ("JPEG lossless", "JPEG-LS", "JPEG 2000"):
            file = stored_as(way, workload.picture(0, side), folder)
            mine, theirs = (
                1000 * np.median(workload.times(partial(read, file), 5)) for read in (ours, with_gdcm)
            )
            yield f"{way}, {side} px: {mine:.0f} ms, gdcm {theirs:.0f} ms, {theirs / mine:.2f} times as fast"
