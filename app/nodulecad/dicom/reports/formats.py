"""The forms that a result can take."""

from enum import StrEnum


class ReportFormat(StrEnum):
    TID1500 = "tid1500"
    CHEST_CAD = "chest_cad"
    GSPS = "gsps"
    SECONDARY_CAPTURE = "secondary_capture"


SOP_CLASSES = {
    ReportFormat.TID1500: "1.2.840.10008.5.1.4.1.1.88.34",  # Comprehensive 3D SR
    ReportFormat.CHEST_CAD: "1.2.840.10008.5.1.4.1.1.88.65",
    ReportFormat.GSPS: "1.2.840.10008.5.1.4.1.1.11.1",
    ReportFormat.SECONDARY_CAPTURE: "1.2.840.10008.5.1.4.1.1.7",
}
