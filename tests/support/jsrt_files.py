"""Files in the JSRT database's format, written from other pictures: its images may not be passed on."""

import cv2
import numpy as np


def write_jsrt_image(path, picture):
    """``picture`` runs from 0 to 1 with bone bright."""
    path.parent.mkdir(parents=True, exist_ok=True)
    large = cv2.resize(np.clip(picture, 0, 1), (2048, 2048))
    np.round(4095 * (1 - large)).astype(">u2").tofile(path)


def nodule_line(name, subtlety, size_mm, x, y):
    return f"{name}\t{subtlety}\t{size_mm}\t?\tfemale\t{x}\t{y}\tbenign\tr.middl\te lobe\tgranuloma\r\n"
