"""The client for each protocol that a destination may speak."""

import ssl
from typing import assert_never

from nodulecad.dicom.dimse.sender import DicomNode
from nodulecad.dicom.stow_client import DicomWebServer
from nodulecad.messages.fhir_server import FhirServer
from nodulecad.messages.mllp import MllpReceiver
from nodulecad.messages.webhook import WebhookReceiver
from nodulecad.settings import Destination, Settings

Pacs = DicomNode | DicomWebServer
MessageReceiver = MllpReceiver | FhirServer | WebhookReceiver


def peer_for(destination: Destination, settings: Settings) -> Pacs | MessageReceiver:
    tls, timeout = destination.tls_context(), settings.delivery_timeout_seconds
    host, port = destination.host or "", destination.port or 0
    if destination.protocol == "dicom":
        called, calling = destination.ae_title or "", settings.ae_title
        return DicomNode(
            ae_title=called, host=host, port=port, our_ae_title=calling, timeout_seconds=timeout, tls=tls
        )
    if destination.protocol == "hl7":
        return MllpReceiver(host=host, port=port, timeout_seconds=timeout, tls=tls)
    url, authorization = str(destination.url), destination.authorization_header
    tls = tls or ssl.create_default_context()
    if destination.protocol == "dicomweb":
        return DicomWebServer(url=url, timeout_seconds=timeout, tls=tls, authorization=authorization)
    if destination.protocol == "fhir":
        return FhirServer(url=url, timeout_seconds=timeout, tls=tls, authorization=authorization)
    if destination.protocol == "webhook":
        secret = destination.secret.get_secret_value() if destination.secret else None
        return WebhookReceiver(
            url=url, timeout_seconds=timeout, tls=tls, authorization=authorization, secret=secret
        )
    assert_never(destination.protocol)
