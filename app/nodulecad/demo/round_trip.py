"""The demo: a real radiograph in by C-STORE, its report back, and its markers over HTTP."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from queue import Empty
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import httpx
from pydicom.data import get_testdata_file

from nodulecad.demo.local_pacs import AE_TITLE, LocalPacs
from nodulecad.demo.local_service import LocalService
from nodulecad.dicom.dimse.sender import DicomNode
from nodulecad.dicom.files import read_header
from nodulecad.errors import ConfigurationError, UnavailableError

_PATIENCE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class RoundTrip:
    url: str
    seconds: float
    report_class: str
    document: dict[str, Any]


def sample_chest() -> Path:
    """pydicom-data's chest radiograph, which shows many round opacities."""
    if find_spec("data_store") is None:
        raise ConfigurationError("The demo needs its extra: pip install '.[demo]' in the checkout")
    return Path(str(get_testdata_file("RG1_UNCR.dcm", download=False)))


@contextmanager
def round_trip() -> Iterator[RoundTrip]:
    """The service runs until the end of the block, and leaves nothing behind."""
    image = sample_chest()
    with (
        TemporaryDirectory(prefix="nodulecad-demo-") as folder,
        closing(LocalPacs(Path(folder, "pacs"))) as pacs,
        LocalService(Path(folder), workers=1, min_free_mb=50, destinations=[pacs.destination]) as service,
    ):
        start = perf_counter()
        DicomNode(
            ae_title="NODULECAD",
            host="127.0.0.1",
            port=service.settings["dicom_port"],
            our_ae_title=AE_TITLE,
            timeout_seconds=_PATIENCE_SECONDS,
        ).store(image)
        try:
            report = read_header(pacs.received.get(timeout=_PATIENCE_SECONDS))
        except Empty:
            raise UnavailableError(
                f"No report came back. The service's log:\n{service.log.read_text()}"
            ) from None
        seconds = perf_counter() - start
        answer = httpx.get(f"{service.url}/studies/{report.StudyInstanceUID}/markers", trust_env=False)
        yield RoundTrip(
            url=service.url, seconds=seconds, report_class=report.SOPClassUID.name, document=answer.json()
        )
