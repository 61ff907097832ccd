"""A destination's protocol, and the fields that go with it."""

import json

import pytest

from nodulecad.errors import ConfigurationError
from nodulecad.settings import Settings, load_settings

NODE, URL = {"host": "127.0.0.1", "port": 2575}, {"url": "http://127.0.0.1/x"}


def loaded(monkeypatch, *destinations):
    monkeypatch.setenv("NODULECAD_DESTINATIONS", json.dumps(destinations))
    return load_settings().destinations


def test_protocols_on_one_host(monkeypatch):
    named = [NODE | {"protocol": "hl7"}, URL | {"protocol": "fhir"}, URL | {"protocol": "webhook"}]
    destinations = loaded(monkeypatch, NODE | {"ae_title": "PACS"}, URL, *named)
    assert [(each.protocol, each.label, *each.sent_formats) for each in destinations] == [
        ("dicom", "PACS", "tid1500"),
        ("dicomweb", "127.0.0.1", "tid1500"),
        ("hl7", "hl7-127.0.0.1", "hl7"),
        ("fhir", "fhir-127.0.0.1", "fhir"),
        ("webhook", "webhook-127.0.0.1", "webhook"),
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (NODE, "needs either"),
        (URL | {"protocol": "hl7"}, "hl7 needs host and port"),
        (URL | {"protocol": "dicom"}, "dicom needs ae_title"),
        (NODE | {"protocol": "fhir"}, "fhir needs url"),
        (NODE | {"protocol": "hl7", "formats": ["gsps"]}, "takes no formats"),
        (URL | {"secret": 11 * "sEc1"}, "dicomweb takes no secret"),
        (URL | {"protocol": "webhook", "secret": "sEc1"}, "openssl rand"),
        (URL | {"protocol": "webhook", "secret": ""}, "openssl rand"),
        (URL | {"authorization": "Bearer sEc1\nX: y"}, "one line of ASCII"),
        (URL | {"authorization": "Bearer “sEc1”"}, "one line of ASCII"),
        (URL | {"protocol": "webhook", "tls": {}}, "https"),
        (NODE | {"protocol": "hl7", "tls": {"key": __file__}}, "go together"),
    ],
)
def test_refused(monkeypatch, fields, cause):
    with pytest.raises(ConfigurationError, match=cause) as raised:
        loaded(monkeypatch, fields)
    assert "sEc1" not in str(raised.value)


def test_no_password_in_the_link(monkeypatch):
    monkeypatch.setenv("NODULECAD_PUBLIC_URL", "https://user:word@cad.example.org")
    with pytest.raises(ConfigurationError, match="no password"):
        load_settings()


def test_a_token_from_a_file_loses_its_line_break(monkeypatch):
    (destination,) = loaded(monkeypatch, URL | {"authorization": "Bearer abc\r\n"})
    assert destination.authorization_header == "Bearer abc"


@pytest.mark.parametrize(
    ("fields", "address"),
    [
        ({}, "http://127.0.0.1:8000"),
        ({"host": "::1"}, "http://[::1]:8000"),
        ({"host": "0.0.0.0"}, "http://localhost:8000"),
        ({"host": "0.0.0.0", "allowed_hosts": ["cad"], "http_port": 81}, "http://cad:81"),
        ({"allowed_hosts": ["cad"], "public_url": "https://example.org/cad/"}, "https://example.org/cad"),
    ],
)
def test_where_links_lead(fields, address):
    assert Settings(**fields).review_address == address
