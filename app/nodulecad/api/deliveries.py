"""Deliveries as the API shows them."""

from nodulecad.api.schemas import DeliveryState, ReplacedDelivery
from nodulecad.dicom.reports.formats import SOP_CLASSES, ReportFormat
from nodulecad.dicom.reports.instance import report_reference
from nodulecad.pipeline.markers_document import FiledIdentity
from nodulecad.storage.tables import Delivery, Report

_COPIED = DeliveryState.model_fields.keys() - {"input_uid"}


def delivery_state(delivery: Delivery, input_uid: str) -> DeliveryState:
    return DeliveryState(input_uid=input_uid, **{name: getattr(delivery, name) for name in _COPIED})


def replaced_delivery(delivery: Delivery, report: Report, input_uid: str) -> ReplacedDelivery:
    is_dicom = delivery.format in SOP_CLASSES
    reference = report_reference(ReportFormat(delivery.format), report.uid_seed) if is_dicom else None
    return ReplacedDelivery(
        **dict(delivery_state(delivery, input_uid)),
        filed_under=FiledIdentity(study_uid=report.study_uid, **report.identity),
        series_uid=reference.series_uid if reference else None,
        instance_uid=reference.instance_uid if reference else None,
        misfiled=delivery.misfiled,
        acknowledged_at=delivery.acknowledged_at,
    )
