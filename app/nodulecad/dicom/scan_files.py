"""Finding the CT scans in files and folders: DICOM series, and NIfTI, MetaImage and NRRD files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nodulecad.ct.lists import Patient
from nodulecad.ct.volume import Volume
from nodulecad.ct.volume_files import read_volume
from nodulecad.dicom.ct_series import CtSeries
from nodulecad.dicom.ct_series.series import MAX_STACKS
from nodulecad.dicom.files import is_dicom, read_header_and_pixel_place
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.triage import Kind, triage
from nodulecad.dicom.values import text
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.formats.volumes import is_volume_file, name_without_ending
from nodulecad.progress import progress


@dataclass(kw_only=True, eq=False)
class Scan:
    """A scan whose pixels have not been read.

    Attributes:
        name: Its ``seriesuid``: the Series Instance UID, or the file's name without its ending.
        series: Of a DICOM scan, which comes before any volume file of its name.
        files: The volume files of this name. LUNA16's lung masks are named like their scans.
    """

    name: str
    series: CtSeries | None = None
    files: list[Path] = field(default_factory=list)

    @property
    def identity(self) -> Identity | None:
        return Identity.from_header(self.series.header) if self.series and self.series.header else None

    @property
    def every_file(self) -> tuple[Path, ...]:
        return *self.files, *(self.series.files if self.series else ())

    def patient(self, given: Patient) -> Patient:
        """``given``, with the age and sex that it lacks taken from the images."""
        return given.or_else(identity.age_years, identity.sex) if (identity := self.identity) else given

    def read(self, most: int = MAX_STACKS) -> tuple[list[Volume], list[str]]:
        """Its volumes, best first and one at least, and notes on what was left out.

        Raises:
            NotAnalysableError: It makes no volume.
            InvalidInputError: It is damaged, or past a limit.
        """
        if self.series:
            return self.series.read(most)
        volumes: list[Volume] = []
        refusals = []
        for path in self.files:
            try:
                volumes.append(read_volume(path))
            except NotAnalysableError as error:
                refusals.append(error)
            if len(volumes) > 1:
                raise InvalidInputError("Several scans have this name; give each file a name of its own")
        if not volumes:
            raise refusals[0]
        return volumes, []


def find_scans(paths: Iterable[Path], warn: Callable[[str], None]) -> dict[str, Scan]:
    """The scans in files, folders and their subfolders, by name. Only headers are read.

    Args:
        warn: Is told of each DICOM file that is damaged. Files of other kinds are passed over.
    """
    scans: dict[str, Scan] = {}
    for path in progress(list(dict.fromkeys(_files(paths))), "Reading headers"):
        try:
            if is_volume_file(path):
                _add_volume_file(scans, path)
            elif is_dicom(path):
                _add_dicom_file(scans, path)
        except (InvalidInputError, OSError) as error:
            warn(f"{path} is left out: {error}")
    return scans


def _add_volume_file(scans: dict[str, Scan], path: Path) -> None:
    name = name_without_ending(path)
    files = scans.setdefault(name, Scan(name=name)).files
    if not any(map(path.samefile, files)):
        files.append(path)


def _add_dicom_file(scans: dict[str, Scan], path: Path) -> None:
    header, place = read_header_and_pixel_place(path)
    if triage(header).kind is not Kind.CT_SLICE:
        return
    name = text(header, "SeriesInstanceUID")
    scan = scans.setdefault(name, Scan(name=name))
    if scan.series is None:
        scan.series = CtSeries()
    elif scan.series.header and text(scan.series.header, "PatientID") != text(header, "PatientID"):
        raise InvalidInputError("its patient ID differs from that of its series")
    scan.series.add(path, header, place)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InvalidInputError(f"{path} does not exist")
        if path.is_dir():
            # macOS leaves a "._" file beside each one that it copies to another kind of disk.
            yield from sorted(each for each in path.rglob("*") if each.is_file() and each.name[:2] != "._")
        else:
            yield path
