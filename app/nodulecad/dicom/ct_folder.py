"""Finding the CT series in a folder."""

from collections.abc import Callable
from pathlib import Path

from nodulecad.ct.lists import Patient
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series import read_series
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.triage import Kind, triage
from nodulecad.dicom.values import text
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.progress import progress


class SeriesFolder:
    """The CT series in a folder and its subfolders, by Series Instance UID."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._paths: dict[str, list[Path]] = {}
        self._identities: dict[str, Identity] = {}
        for path in progress(sorted(filter(Path.is_file, folder.rglob("*"))), "Reading headers"):
            try:
                header = read_header(path)
            except InvalidInputError as error:
                warn(f"{path} is left out: {error}")
                continue
            if triage(header).kind == Kind.CT_SLICE:
                series = text(header, "SeriesInstanceUID")
                self._paths.setdefault(series, []).append(path)
                if series not in self._identities:
                    self._identities[series] = Identity.from_header(header)
        if not self._paths:
            raise InvalidInputError(f"{folder} holds no chest CT slice")

    def patient(self, series: str, given: Patient) -> Patient:
        """``given``, with the age and sex that it lacks taken from the images."""
        identity = self._identities.get(series)
        return given.or_else(identity.age_years, identity.sex) if identity else given

    def volume(self, series: str) -> Volume | None:
        """None for a series that is not in the folder, or that makes no volume."""
        try:
            return read_series(self._paths[series]) if series in self._paths else None
        except NotAnalysableError as error:
            self._warn(f"Series {series} is not measured: {error}")
            return None
