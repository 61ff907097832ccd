"""A colour picture with the marks drawn in (PS3.3, A.8.1), which every viewer shows."""

from collections.abc import Sequence

import numpy as np
from pydicom.dataset import Dataset

from nodulecad import RESEARCH_NOTICE
from nodulecad.dicom.radiographs import read_radiograph
from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.attributes import referenced
from nodulecad.dicom.reports.filing import Filing
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.dicom.reports.instance import Source, created, new_instance
from nodulecad.dicom.reports.key_images import key_pictures
from nodulecad.dicom.values import one_line
from nodulecad.radiograph.overlay import Bytes, draw_markers, with_caption
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.ct import CtResult
from nodulecad.results.key_pictures import contact_sheet
from nodulecad.results.radiograph import RadiographResult
from nodulecad.results.references import ImageReference
from nodulecad.results.wording import finding_line, marker_lines, sentences, summary

_MOST_LISTED = 12
_LONGEST_COMMENTS = 9000
"""Image Comments holds 10,240 characters."""

_CARD_SHAPE = (64, 1024, 3)


def radiograph_capture(result: RadiographResult, filing: Filing) -> Dataset:
    """An image that was not analysed is left out: without marks it would look like a clear one."""
    source = Source.of(filing)
    is_analysed = result.status == Conclusion.DONE
    picture = draw_markers(read_radiograph(filing.files[0]), result.markers) if is_analysed else None
    lines = marker_lines(result)
    return _capture(result, filing, picture, lines, lines, [(source.image, None)])


def ct_capture(result: CtResult, filing: Filing) -> Dataset:
    """The key pictures of the best findings. The others are listed below them."""
    pictures = key_pictures(result, filing.files)
    lines = [finding_line(rank, finding) for rank, finding in enumerate(result.findings, 1)]
    unpictured = [line for rank, line in enumerate(lines, 1) if rank not in pictures]
    if len(unpictured) > _MOST_LISTED:
        unpictured[_MOST_LISTED:] = [f"{len(unpictured) - _MOST_LISTED} more are in the structured report."]
    sheet = contact_sheet(list(pictures.values())) if pictures else None
    pictured = (result.findings[rank - 1] for rank in pictures)
    sources = [(image, each.image_frame) for each in pictured if (image := result.image_of(each))]
    return _capture(result, filing, sheet, lines, unpictured, sources)


def _capture(
    result: Result,
    filing: Filing,
    picture: Bytes | None,
    lines: Sequence[str],
    caption_lines: Sequence[str],
    sources: Sequence[tuple[ImageReference, int | None]],
) -> Dataset:
    """``lines`` describe every mark, and ``caption_lines`` those that the picture does not explain itself."""
    replaces = ["This replaces an earlier result."] if filing.replaces_seed else []
    picture = with_caption(
        np.zeros(_CARD_SHAPE, np.uint8) if picture is None else picture,
        [summary(result), *caption_lines, *replaces, RESEARCH_NOTICE],
    )
    comments = one_line(sentences([summary(result), *lines]))[:_LONGEST_COMMENTS]
    day, time = created(filing)
    report = new_instance(
        ReportFormat.SECONDARY_CAPTURE,
        result,
        filing,
        Modality="OT",
        BodyPartExamined="CHEST",
        ConversionType="WSD",
        ImageType=["DERIVED", "SECONDARY"],
        ContentDate=day,
        ContentTime=time,
        PatientOrientation="",
        ImageComments=f"{comments} {RESEARCH_NOTICE}",
        SourceImageSequence=[
            referenced(image, ReferencedFrameNumber=frame, PurposeOfReferenceCodeSequence=codes.SOURCE_IMAGE)
            for image, frame in dict.fromkeys(sources)
        ]
        or None,
        Rows=picture.shape[0],
        Columns=picture.shape[1],
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    report.add_new("PixelData", "OB", picture.tobytes() + bytes(picture.size % 2))
    return report
