"""Naming the device that made an image."""

from pydicom.dataset import Dataset

from nodulecad.dicom.values import one_line, text

_LONGEST_PART = 64


def device_name(header: Dataset) -> str:
    """Such as "Siemens Ysio (ROOM2)". The serial number stands in for a station without a name."""

    def part(keyword: str) -> str:
        return " ".join(one_line(text(header, keyword)[:_LONGEST_PART]).split())

    station = part("StationName") or part("DeviceSerialNumber")
    make = f"{part('Manufacturer')} {part('ManufacturerModelName')}".strip()
    return f"{make} ({station})" if make and station else make or station
