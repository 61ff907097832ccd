"""A field to train on, drawn so that everything about it is known."""

import cv2
import numpy as np

from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.network.close_ups import FINE_PX
from nodulecad.training.radiograph.cache import pack
from nodulecad.training.radiograph.fields import BLACK, LEVELS_PER_GREY, STORED_PX, Field

SPOT_MM = (110.0, 150.0)
NO_CIRCLES = np.empty((0, 3))


def field(spot=0.5, grey=0.3):
    """Two plain lungs, and a spot in the right one."""
    lungs = np.zeros((256, 256), np.uint8)
    lungs[40:200, 30:115], lungs[40:200, 140:225] = 1, 2

    def levels(side):
        y, x = (np.indices((side, side)) + 0.5) * FIELD_MM / side
        picture = grey + spot * np.exp(-((x - SPOT_MM[0]) ** 2 + (y - SPOT_MM[1]) ** 2) / 30)
        return ((picture - BLACK) * LEVELS_PER_GREY).round().astype(np.uint8)

    return Field(
        name="a",
        patient="a",
        levels=levels(STORED_PX),
        packed_fine=pack(levels(FINE_PX)),
        lungs=lungs,
        lesions=np.array([[*SPOT_MM, 12.0]]) if spot else NO_CIRCLES,
        cleared=NO_CIRCLES,
        complete=not spot,
        diseased=False,
    )


def centre_of(rise):
    moments = cv2.moments(np.maximum(rise, 0))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
