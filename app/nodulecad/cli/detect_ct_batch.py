"""What ``nodulecad detect-ct`` does with its scans: searches each in turn, and gives the answers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import typer

from nodulecad.cli.outputs import prepare_outputs, print_totals, printable, warn
from nodulecad.ct.detection.search import model_name
from nodulecad.ct.fused_csv import write_fused
from nodulecad.ct.ranking import Scored
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series.references import slice_references
from nodulecad.dicom.scan_files import Scan, find_scans
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.library.ct_detection import CtDetection, search_scan
from nodulecad.progress import progress
from nodulecad.results.base import Conclusion
from nodulecad.results.ct import CtResult
from nodulecad.results.wording import exam_category, finding_line, headline, sentences


@dataclass(frozen=True, kw_only=True)
class CtOptions:
    every_candidate: bool
    force: bool
    csv: Path | None
    overlay: Path | None
    report: Path | None


def run(paths: Sequence[Path], options: CtOptions) -> bool:
    """Returns whether no scan failed."""
    model = model_name()  # Missing weights should show at once.
    if not (scans := find_scans(paths, warn)):
        raise InvalidInputError("No CT scan was found")
    inputs = [*paths, *(file for scan in scans.values() for file in scan.every_file)]
    prepare_outputs((options.overlay, options.report), options.csv, inputs)

    counts, scored = Counter[Conclusion](), dict[str, Scored]()
    for scan in progress(scans.values(), "Searching"):
        result = _answer(scan, options, model)
        counts[result.status] += 1
        if isinstance(result, CtDetection):
            scored[scan.name] = result.scored
    if options.csv:
        write_fused(options.csv, scored, by_risk=False, shown_only=not options.every_candidate)
    print_totals(counts)
    return not counts[Conclusion.FAILED]


def _answer(scan: Scan, options: CtOptions, model: str) -> CtResult:
    name = printable(scan.name)
    try:
        found, volumes = search_scan(scan, force=options.force)
    except (NotAnalysableError, InvalidInputError, OSError) as error:
        status = Conclusion.SKIPPED if isinstance(error, NotAnalysableError) else Conclusion.FAILED
        result = CtResult(status=status, reason=str(error), model=model)
        typer.echo(f"{name}: {sentences([headline(result), str(error)])}")
        return result

    typer.echo(
        f"{name}: {sentences([headline(found), *found.not_assessed, exam_category(found), *found.notes])}"
    )
    if not options.csv:
        for rank, finding in enumerate(found.candidates if options.every_candidate else found.findings, 1):
            typer.echo(f"  {finding_line(rank, finding)}")
    stem = re.sub(r"[^\w.-]|^\.", "_", scan.name)
    if options.overlay:
        _write_pictures(found, volumes, options.overlay / stem)
    if options.report:
        try:
            _write_reports(found, scan, volumes, options.report / stem)
        except InvalidInputError as error:
            warn(f"{name}: No report was written: {error}")
    return found


def _write_pictures(found: CtDetection, volumes: Sequence[Volume], stem: Path) -> None:
    from nodulecad.radiograph.overlay import encode_png
    from nodulecad.results.key_pictures import key_picture

    for rank, finding in enumerate(found.findings, 1):
        volume = next((each for each in volumes if finding.image_uid in each.slice_uids), volumes[0])
        Path(f"{stem}.{rank}.png").write_bytes(encode_png(key_picture(volume, finding, rank)))


def _write_reports(found: CtDetection, scan: Scan, volumes: Sequence[Volume], stem: Path) -> None:
    from nodulecad.dicom.reports.building import build_report, encode_report
    from nodulecad.dicom.reports.filing import Filing
    from nodulecad.dicom.reports.formats import ReportFormat

    if not (scan.series and (identity := scan.identity)):
        raise InvalidInputError("only a DICOM series belongs to a study")
    images = slice_references(identity, volumes)
    files = scan.series.files
    filing = Filing(identity=identity, files=files, uid_seed=str(uuid4()), created_at=datetime.now(UTC))
    for form in (ReportFormat.TID1500, ReportFormat.SECONDARY_CAPTURE):
        report = build_report(form, replace(found, images=images), filing)
        Path(f"{stem}.{form}.dcm").write_bytes(encode_report(report))
