"""Pictures for people: a radiograph in 8 bits, with its markers drawn in."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.markers import Marker

Bytes = NDArray[np.uint8]

MARK_COLOUR = (255, 214, 0)
_MAX_SIDE = 2048
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_CAPTION_COLUMNS = 64
_SUBPIXEL_BITS = 4


def viewable(radiograph: Radiograph, max_side: int) -> Bytes:
    """Grey (rows, columns) with square pixels, in stored orientation, of at most this size."""
    rows, columns = radiograph.stored_shape
    height = rows * radiograph.pixel_aspect
    scale = min(1.0, max_side / max(height, columns))
    size = (max(round(columns * scale), 1), max(round(height * scale), 1))
    pixels = cv2.resize(radiograph.pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    step = max(size) // 400 + 1
    low, high = np.percentile(pixels[::step, ::step], (0.2, 99.8))
    stretched = (pixels - float(low)) * (255 / (float(high - low) or 1))
    grey: Bytes = np.clip(stretched, 0, 255).astype(np.uint8)
    return grey


def label(rank: int, marker: Marker) -> str:
    """The few words beside a mark."""
    size = "" if marker.diameter_mm is None else f"{marker.diameter_mm:.0f} mm, "
    return f"{rank}: {size}score {marker.score:.2f}"


def draw_markers(radiograph: Radiograph, markers: Sequence[Marker]) -> Bytes:
    """RGB (rows, columns, 3), with a circle, a label and any outline for each marker."""
    picture = np.asarray(cv2.cvtColor(viewable(radiograph, _MAX_SIDE), cv2.COLOR_GRAY2RGB), np.uint8)
    height, width = picture.shape[:2]
    scale = np.array([width / radiograph.stored_shape[1], height / radiograph.stored_shape[0]])
    thickness = max(round(width / 700), 1)

    def fixed_point(points: object) -> NDArray[np.int32]:
        """OpenCV counts from the centre of the first pixel, markers from its corner."""
        return np.array(np.rint((np.asarray(points) * scale - 0.5) * 2**_SUBPIXEL_BITS), np.int32)

    for rank, marker in enumerate(markers, 1):
        radius = marker.diameter_px / 2 * scale[0]
        centre = fixed_point((marker.x, marker.y)).tolist()
        cv2.circle(
            picture,
            centre,
            round(radius * 2**_SUBPIXEL_BITS),
            MARK_COLOUR,
            thickness,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )
        if marker.outline:
            cv2.polylines(
                picture, [fixed_point(marker.outline)], True, (0, 220, 255), 1, cv2.LINE_AA, _SUBPIXEL_BITS
            )
        _write_label(picture, label(rank, marker), marker.x * scale[0], marker.y * scale[1] + radius)
    return picture


def with_caption(picture: Bytes, sentences: Sequence[str]) -> Bytes:
    """Add a band of text below an RGB picture, where it hides no anatomy and moves no coordinate."""
    lines = [line for sentence in sentences for line in textwrap.wrap(sentence, _CAPTION_COLUMNS)]
    width = picture.shape[1]
    widest = max(cv2.getTextSize(line, _FONT, 1, 1)[0][0] for line in (*lines, "n" * _CAPTION_COLUMNS))
    size = 0.96 * width / widest
    line_height = max(round(40 * size), 1)
    band = np.zeros((line_height * len(lines) + line_height // 2, width, 3), np.uint8)
    for row, line in enumerate(lines, 1):
        cv2.putText(
            band, line, (width // 50, row * line_height), _FONT, size, (255, 255, 255), 1, cv2.LINE_AA
        )
    return np.vstack([picture, band])


def encode_png(picture: Bytes) -> bytes:
    """A grey or RGB picture as a PNG file."""
    return cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1].tobytes()


def _write_label(picture: Bytes, words: str, centre_x: float, top: float) -> None:
    height, width = picture.shape[:2]
    size = max(width / 1900, 0.35)
    (text_width, text_height), descent = cv2.getTextSize(words, _FONT, size, 1)
    x = round(max(min(centre_x - text_width / 2, width - text_width), 0))
    y = round(min(top + 1.5 * text_height, height - descent))
    shadow = max(round(size), 1)
    cv2.putText(picture, words, (x + shadow, y + shadow), _FONT, size, (0, 0, 0), 1, cv2.LINE_AA)
    cv2.putText(picture, words, (x, y), _FONT, size, MARK_COLOUR, 1, cv2.LINE_AA)
