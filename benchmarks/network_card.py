"""The figures in models/network.md that ``nodulecad evaluate radiograph`` does not give.

python -m benchmarks.network_card DATA [--large FOLDER] [--models FOLDER] [PART...]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.workload import picture
from nodulecad.datasets import read_validation_cases
from nodulecad.evaluation.boxes import HitRule
from nodulecad.evaluation.radiographs import match
from nodulecad.image_files import read_radiograph_file
from nodulecad.model_files import model_file
from nodulecad.radiograph.chest import mask_at
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph.geometry import magnification, resample, rotation, scaling, transform, translation
from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.network.method import NetworkMethod
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.training.radiograph.fields import read_fields
from nodulecad.training.radiograph.image_lists import read_listed
from nodulecad.training.radiograph.marking import mark_cases
from nodulecad.training.radiograph.simulation import NoduleSimulator
from nodulecad.training.radiograph.trials import draw_trials

SIDE = 1024
TURN = translation(SIDE / 2, SIDE / 2) @ rotation(7) @ translation(-SIDE / 2, -SIDE / 2)


def with_text(pixels):
    ink = np.zeros(pixels.shape, np.uint8)
    for text, corner in (("PORTABLE AP ERECT", (40, 70)), ("L", (900, 130)), ("120 kV 3.2 mAs", (640, 200))):
        cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 1.3, 255, 3)
    return np.maximum(pixels, ink / 255)


def with_borders(pixels):
    """Noisy, as behind a collimator."""
    framed = np.abs(np.random.default_rng(0).normal(0.03, 0.015, (SIDE + 400, SIDE + 600)))
    framed[200:-200, 300:-300] = pixels
    return framed


CHANGES = {
    "none": (lambda pixels: pixels, scaling(1)),
    "gamma 0.6": (lambda pixels: pixels**0.6, scaling(1)),
    "gamma 1.6": (lambda pixels: pixels**1.6, scaling(1)),
    "edge enhancement": (lambda pixels: 2 * pixels - cv2.GaussianBlur(pixels, (0, 0), 3), scaling(1)),
    "noise": (lambda pixels: pixels + np.random.default_rng(0).normal(0, 0.02, pixels.shape), scaling(1)),
    "half resolution": (
        lambda pixels: cv2.resize(pixels, (512, 512), interpolation=cv2.INTER_AREA),
        scaling(0.5),
    ),
    "7 degrees": (lambda pixels: resample(pixels, np.linalg.inv(TURN), pixels.shape, fill=0.0), TURN),
    "wide borders": (with_borders, translation(300, 200)),
    "text": (with_text, scaling(1)),
}


def read_changed(change, path):
    pixels = CHANGES[change][0](read_radiograph_file(path).pixels.astype(np.float32) / 255)
    return Radiograph(
        pixels=np.clip(255 * pixels, 0, 255).round().astype(np.uint8), stored_shape=pixels.shape
    )


def moved(box, affine):
    (x, y), zoom = transform(affine, box.centre), magnification(affine)
    width, height = zoom * box.width, zoom * box.height
    return replace(box, x=x - width / 2, y=y - height / 2, width=width, height=height)


def robustness(cases, options):
    for change, (_, affine) in CHANGES.items():
        reader = partial(read_changed, change)
        changed = [
            replace(c, reader=reader, boxes=tuple(moved(box, affine) for box in c.boxes)) for c in cases
        ]
        marking = mark_cases(changed, Method.NETWORK, options.models)
        false = np.mean([image.shown.sum() for image in marking.images if not image.boxes])
        cpm = match(marking.images).curve().cpm
        print(
            f"{change:<17} CPM {cpm:.3f}, {false:.2f} false marks, {len(marking.skipped)} skipped", flush=True
        )


def simulated(cases, options):
    """One simulated lesion at a time in the normal images: sensitivity by size, and what scores mean."""
    method, simulator = NetworkMethod(options.models), NoduleSimulator(options.data / "ct_nodules")
    points = OperatingPoints.load(model_file("network.operating-points.json", options.models))
    lesions, marks = [], []
    fields = read_fields([case for case in cases if not case.boxes], options.models)
    for trial in draw_trials(4 * fields, simulator, seed=1):
        found, hits = trial.run(method)
        scores, size = 1 / (1 + np.exp(-found.scores)), trial.lesion[2]
        shown = hits & (points.false_marks(scores) <= 0.5)
        error = abs(found.diameters[shown][0] / size - 1) if shown.any() else np.nan
        lesions.append(
            (size, shown.sum(), error, not mask_at(trial.field.lungs > 0, trial.lesion[None, :2])[0])
        )
        marks += zip(scores, hits, strict=True)
    sizes, counts, errors, hidden = np.array(lesions).T
    groups = {
        f"{a} to {b} mm": (sizes >= a) & (sizes < b)
        for a, b in ((6, 10), (10, 17), (17, 30), (30, 60), (60, 140))
    }
    for name, among in (groups | {"behind heart or diaphragm": hidden > 0}).items():
        marked = f"{(counts[among] > 0).sum()} of {among.sum()} marked, {(counts[among] > 1).sum()} twice"
        print(f"{name}: {marked}; median error of the diameter {np.nanmedian(errors[among]):.0%}")
    scores, hits = np.array(marks).T
    for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 0.9), (0.9, 1)):
        among = (scores > low) & (scores <= high)
        print(
            f"score {low} to {high}: {among.sum()} marks, mean {scores[among].mean():.3f}, "
            f"{hits[among].mean():.3f} lesions"
        )


def held_out(_cases, options):
    """The patients of the large data set that were never trained on."""
    groups = defaultdict(list)
    for image in read_listed(options.data, options.large, "test"):
        groups[image.source, image.group].append(image.case)
    for (source, group), cases in sorted(groups.items()):
        marking = mark_cases(cases, Method.NETWORK, options.models)
        analysed = [
            i for case, i in zip(cases, marking.images, strict=True) if case.name not in marking.skipped
        ]
        marks = np.array([image.shown.sum() for image in analysed])
        print(
            f"{source}, {group}: {len(cases)} images, {len(marking.skipped)} skipped; of the others "
            f"{(marks > 0).mean():.0%} flagged, {marks.mean():.2f} marks an image",
            flush=True,
        )


def examples(cases, options):
    """Rows of hits, misses and false marks, each evenly spread in the order of the file names."""
    rows = [], [], []
    images = mark_cases(cases, Method.NETWORK, options.models).images
    for case, image in zip(cases, images, strict=True):
        for box in (box for box in image.boxes if box.is_nodule):
            rows[not image.is_shown(box, HitRule.CENTRE)].append((case, image, box.centre))
        rows[2].extend((case, image, circle[:2]) for circle in image.circles[image.shown] if not image.boxes)
    tiles = [np.hstack([tile(*row[i]) for i in np.linspace(0, len(row) - 1, 6).astype(int)]) for row in rows]
    cv2.imwrite("network-examples.jpg", np.vstack(tiles))

    tops = np.array([image.scores.max(initial=0) for image in images])
    boxed = np.array([bool(image.boxes) for image in images])
    print(f"suspicion: AUC {(np.sign(tops[boxed, None] - tops[~boxed]).mean() + 1) / 2:.3f}")


def tile(case, image, centre):
    corner = np.subtract(centre, 120)
    grey = resample(case.read().pixels, translation(*corner) @ scaling(1.5), (160, 160))
    colour = cv2.cvtColor(cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLOR_GRAY2BGR)
    for box in image.boxes:
        ends = ((np.array([(box.x, box.y), (box.x + box.width, box.y + box.height)]) - corner) / 1.5).astype(
            int
        )
        cv2.rectangle(colour, *ends.tolist(), (255, 200, 80))
    for *place, diameter in image.circles[image.shown]:
        middle = ((place - corner) / 1.5).astype(int).tolist()
        cv2.circle(colour, middle, int(diameter / 3) + 4, (0, 200, 255), 1, cv2.LINE_AA)
    return np.pad(colour, ((1, 1), (1, 1), (0, 0)))


def speed(_cases, options):
    detector, times = Detector(Method.NETWORK, options.models), []
    for number in range(37):
        radiograph = Radiograph(pixels=picture(number % 12, 2048), stored_shape=(2048, 2048))
        start = time.perf_counter()
        detector.detect(radiograph)
        times.append(1000 * (time.perf_counter() - start))
    print(f"2048 px to markers: median {np.median(times[1:]):.0f} ms, slowest {max(times[1:]):.0f} ms")


def main():
    parts = {part.__name__: part for part in (speed, examples, held_out, simulated, robustness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(parts)}; by default all")
    parser.add_argument("--large", type=Path, help="The large data set, for held_out")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](read_validation_cases(options.data / "nih"), options)


if __name__ == "__main__":
    main()
