"""The paper's recommended scheme as one would first write it, with SciPy's default filters.

It is the baseline of the speed benchmarks, and a second implementation for the tests to compare with. It
uses the shipped weights, and is handed its lung fields and ready-built search trees for free.

    python benchmarks/plain_scipy.py [IMAGE]    times it beside the product, on one core
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nodulecad.radiograph.scale_space.classification import neighbour_count
from nodulecad.radiograph.scale_space.feature_extraction import mirror_left_side
from nodulecad.radiograph.scale_space.method import ScaleSpaceMethod

SCALES = np.geomspace(1, 16, 10)
ORDERS = [(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]


class PlainScipy:
    def __init__(self):
        weights = ScaleSpaceMethod().weights
        self.threshold = weights.selector.threshold
        self.select = nearest_neighbours(weights.selector.classifier)
        self.classify = nearest_neighbours(weights.classifier)

    def find(self, image, lungs):
        """(n, 4): x, y, sigma and score, from a 2048-pixel field, in the pixels of its 256-pixel lungs."""
        fine = image.astype(float).reshape(1024, 2, 1024, 2).mean(axis=(1, 3))
        coarse = fine.reshape(256, 4, 256, 4).mean(axis=(1, 3))
        mean = ndimage.gaussian_filter(coarse, 8)
        normalised = (coarse - mean) / np.sqrt(
            np.maximum(ndimage.gaussian_filter(coarse**2, 8) - mean**2, 1e-5)
        )
        blobs, features = detect(normalised, lungs > 0)
        kept = self.select(features) >= self.threshold
        features = np.hstack([features[kept], filter_bank(fine, blobs[kept])])
        return np.column_stack([blobs[kept], self.classify(features)])


def detect(normalised, lungs):
    hessian = np.array(
        [[ndimage.gaussian_filter(normalised, s, o) * s**2 for o in ORDERS[3:]] for s in SCALES]
    )
    strength = -hessian[:, 0] - hessian[:, 2]
    peaks = np.argwhere((strength == ndimage.maximum_filter(strength, 3)) & (strength > 0) & lungs)
    peaks = peaks[peaks[:, 0] > 0]
    places = np.argwhere(lungs)[:, ::-1]
    centre, spread = places.mean(axis=0), places.std(axis=0)
    blobs, features = np.empty((0, 3)), []
    for level, y, x in peaks[np.argsort(-strength[tuple(peaks.T)])]:
        sigma = SCALES[level]
        if (np.hypot(blobs[:, 0] - x, blobs[:, 1] - y) < np.sqrt(2) * (blobs[:, 2] + sigma)).any():
            continue
        xx, xy, yy = hessian[level, :, y, x]
        low, high = np.linalg.eigvalsh([[xx, xy], [xy, yy]])
        grey = statistics(normalised[np.newaxis], x, y, sigma)
        blobs = np.vstack([blobs, (x, y, sigma)])
        features.append([sigma, xx, xy, yy, low * high, high, low, *grey, *(((x, y) - centre) / spread)])
    return blobs, np.array(features)


def filter_bank(fine, blobs):
    columns = []
    for sigma in (1, 2, 4, 8):
        responses = np.array([ndimage.gaussian_filter(fine, sigma, order) for order in ORDERS])
        columns.append([statistics(responses, 4 * x + 1.5, 4 * y + 1.5, 4 * 1.5 * s) for x, y, s in blobs])
    return np.hstack(columns)


def statistics(images, x, y, radius):
    top, left = max(int(y - 2 * radius), 0), max(int(x - 2 * radius), 0)
    patches = images[:, top : int(y + 2 * radius) + 2, left : int(x + 2 * radius) + 2]
    rows, columns = np.indices(patches.shape[1:])
    distances = np.hypot(columns + left - x, rows + top - y)
    inside, band = (
        patches[:, distances <= radius],
        patches[:, (distances > radius) & (distances <= 2 * radius)],
    )
    return np.concatenate([inside.mean(axis=1), band.mean(axis=1), inside.std(axis=1), band.std(axis=1)])


def nearest_neighbours(classifier):
    tree = KDTree(np.vstack([classifier.nodules, classifier.others]))

    def posterior(features):
        queries = (
            mirror_left_side(features)[:, classifier.features] - classifier.mean
        ) / classifier.deviation
        return (tree.query(queries, neighbour_count(tree.n))[1] < len(classifier.nodules)).mean(axis=1)

    return posterior


def cpu_milliseconds(work):
    times = []
    for _ in range(8):
        start = time.process_time()
        work()
        times.append(1000 * (time.process_time() - start))
    return float(np.median(times[1:]))


def main():
    from pydicom.data import get_testdata_file
    from threadpoolctl import threadpool_limits

    from nodulecad.image_files import read_radiograph_file
    from nodulecad.radiograph.chest import find_chest
    from nodulecad.radiograph.detection import Detector
    from nodulecad.radiograph.image import Radiograph
    from nodulecad.radiograph.markers import Method

    threadpool_limits(1)
    detector, baseline = Detector(Method.SCALE_SPACE), PlainScipy()
    chest = find_chest(
        read_radiograph_file(Path(sys.argv[1] if sys.argv[1:] else get_testdata_file("RG1_UNCR.dcm")))
    )
    field = chest.sample(2048)
    radiograph = Radiograph(pixels=(2000 * (field + 0.25)).astype(np.uint16), stored_shape=(2048, 2048))
    print(f"plain SciPy, lungs given  {cpu_milliseconds(lambda: baseline.find(field, chest.lungs)):5.0f} ms")
    print(f"nodulecad, with its lungs {cpu_milliseconds(lambda: detector.detect(radiograph)):5.0f} ms")


if __name__ == "__main__":
    main()
