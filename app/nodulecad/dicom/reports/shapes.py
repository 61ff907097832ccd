"""Marks as DICOM draws them: a graphic type and (column, row) pairs, in a flat list."""

from typing import NamedTuple

from nodulecad.radiograph.markers import Marker


class Shape(NamedTuple):
    graphic_type: str
    points: list[float]


def circle(x: float, y: float, radius: float, pixel_aspect: float) -> Shape:
    """Round in the patient, which is an ellipse where pixels are not square. The radius is in columns."""
    if abs(pixel_aspect - 1) < 0.01:
        return Shape("CIRCLE", [x, y, x - radius if x >= radius else x + radius, y])
    across = [x - radius, y, x + radius, y]
    down = [x, y - radius / pixel_aspect, x, y + radius / pixel_aspect]
    return Shape("ELLIPSE", across + down if pixel_aspect > 1 else down + across)  # the major axis first


def marker_circle(marker: Marker, pixel_aspect: float) -> Shape:
    return circle(marker.x, marker.y, marker.diameter_px / 2, pixel_aspect)


def marker_outline(marker: Marker) -> Shape | None:
    """A closed line, where the marker has one."""
    if not marker.outline:
        return None
    points = list(marker.outline)
    if points[0] != points[-1]:
        points.append(points[0])
    return Shape("POLYLINE", [float(value) for point in points for value in point])
