"""A result as a DICOM object of the form that was asked for."""

import io

from pydicom import dcmwrite
from pydicom.dataset import Dataset

from nodulecad.dicom.reports.chest_cad import chest_cad_report
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.dicom.reports.gsps import presentation_state
from nodulecad.dicom.reports.instance import report_uid
from nodulecad.dicom.reports.results import CtResult, RadiographResult
from nodulecad.dicom.reports.secondary_capture import secondary_capture
from nodulecad.dicom.reports.tid1500 import ct_report, radiograph_report
from nodulecad.errors import InvalidInputError

__all__ = ["build_report", "encode_report", "formats_for", "report_uid"]

_RADIOGRAPH_BUILDERS = {
    ReportFormat.TID1500: radiograph_report,
    ReportFormat.CHEST_CAD: chest_cad_report,
    ReportFormat.GSPS: presentation_state,
    ReportFormat.SECONDARY_CAPTURE: secondary_capture,
}


def formats_for(result: RadiographResult | CtResult) -> tuple[ReportFormat, ...]:
    """The forms that can carry a result. Only TID 1500 can place a point in a patient."""
    return (ReportFormat.TID1500,) if isinstance(result, CtResult) else tuple(ReportFormat)


def build_report(form: ReportFormat, result: RadiographResult | CtResult) -> Dataset:
    """The same result always gives the same report, UIDs and all."""
    form = ReportFormat(form)
    if form not in formats_for(result):
        raise InvalidInputError(f"A CT result is reported as {ReportFormat.TID1500}, not as {form}")
    return ct_report(result) if isinstance(result, CtResult) else _RADIOGRAPH_BUILDERS[form](result)


def encode_report(report: Dataset) -> bytes:
    """A DICOM file."""
    file = io.BytesIO()
    dcmwrite(file, report, enforce_file_format=True)
    return file.getvalue()
