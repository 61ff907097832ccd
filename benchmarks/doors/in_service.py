"""HTTP, DICOM, the destinations, and the commands that work on a service's data."""

import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import pydicom
from pydicom.uid import generate_uid

from benchmarks import workload
from benchmarks.doors.stopwatch import row
from benchmarks.doors.without_service import command
from benchmarks.filler import fill
from benchmarks.messages import fhir_sink
from benchmarks.quality_page import vary
from nodulecad.demo.local_pacs import LocalPacs
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.messages.formats import MessageFormat
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings, usable_cores
from tests.archive.support import running_pacs
from tests.ct import other_cad
from tests.support.dicom_files import save
from tests.support.receivers import Hook, Ris
from tests.support.service import Service, eventually

_PATIENCE_SECONDS = 600
_READS = 5
_AE_TITLE_LENGTH = 16


def rows(inputs, folder):
    os.environ["TCP_NODELAY"] = "1"  # For Orthanc.
    with ExitStack() as running:
        pacs = running.enter_context(closing(LocalPacs(folder / "pacs")))
        archive = running.enter_context(running_pacs(folder))
        ris, fhir, hook = (running.enter_context(closing(each)) for each in (Ris(), fhir_sink(), Hook()))
        destinations = {form.value: pacs.destination | {"formats": [form]} for form in ReportFormat}
        destinations |= {
            "hl7": ris.destination,
            "fhir": {"protocol": "fhir", "url": fhir.url},
            "webhook": hook.destination,
        }
        # A sender chooses the one destination that hears of its study, by its AE title.
        service = Service(
            folder / "service",
            workers=usable_cores(),
            ct_detection=True,
            series_quiet_seconds=1,
            destinations=[
                each | {"name": name, "callers": [name[:_AE_TITLE_LENGTH]]}
                for name, each in destinations.items()
            ],
        )
        running.enter_context(service)
        service.http.timeout = _PATIENCE_SECONDS

        def arrivals():
            return pacs.received.qsize() + len(ris.seen) + len(fhir.seen) + len(hook.seen)

        send = partial(push, service, arrivals)
        yield from radiographs(inputs, service, send, destinations)
        yield from scans(inputs, service, send, folder)
        yield from marker_lists(inputs, service, send, folder)
        yield from many_studies(inputs, service, archive)
    yield from pages(inputs, folder)


def radiographs(inputs, service, send, destinations):
    studies = {name: pydicom.dcmread(file).StudyInstanceUID for name, file in inputs.radiographs.items()}
    service.detect(workload.radiograph(1, 1024)).raise_for_status()
    yield row("detect", "HTTP", lambda file: upload(service, [file]), inputs.radiographs, service)

    def download(form, study):
        get(service, f"/studies/{study}/report?format={form}")

    for form in (*ReportFormat, *MessageFormat):
        yield row(f"report, {form}", "HTTP", partial(download, form), studies, service)
    for name in destinations:
        files = {size: as_new_study([file], service.log.parent) for size, file in inputs.radiographs.items()}
        yield row(f"detect, to {name}", "DICOM", partial(send, name), files, service)


def scans(inputs, service, send, folder):
    def new_scans():
        return {name: as_new_study(scan.iterdir(), folder) for name, scan in inputs.scans.items()}

    uploaded = new_scans()
    yield row("detect-ct", "HTTP", partial(upload, service), uploaded, service)
    yield row("detect-ct", "DICOM", partial(send, ReportFormat.TID1500), new_scans(), service)

    paths = {name: series_path(files[0]) for name, files in uploaded.items()}
    for feature, page in (("CT review, findings", "review"), ("CT review, slice layout", "stacks")):
        pages = {name: f"{path}/{page}" for name, path in paths.items()}
        yield row(feature, "HTTP", partial(get, service), pages, service, _READS)


def marker_lists(inputs, service, send, folder):
    def post(listed):
        body = listed.model_copy(update={"study_uid": generate_uid()}).model_dump_json(exclude_unset=True)
        answered(service, content=body, headers={"Content-Type": "application/json"})

    def post_files(files):
        upload(service, files.values(), data={"study_uid": generate_uid()})

    yield row("fuse, JSON lists", "HTTP", post, inputs.lists, service)
    yield row("fuse, CSV lists", "HTTP", post_files, inputs.list_files, service)

    def other_systems_report(count):
        (file,) = as_new_study([next(next(iter(inputs.scans.values())).iterdir())], folder)
        image = pydicom.dcmread(file)
        points = (
            other_cad.point(20.0 * number, 0, 0, frame=image.FrameOfReferenceUID) for number in range(count)
        )
        return [save(other_cad.report_of([image], [other_cad.group(point) for point in points]), file)]

    reports = {f"an SR of {count} markers": other_systems_report(count) for count in inputs.counts(10, 100)}
    yield row("fuse, a marker report", "DICOM", partial(send, ReportFormat.TID1500), reports, service)


def many_studies(inputs, service, archive):
    """Each size has a day of its own in the archive, for each way of fetching."""
    for month, (door, way) in enumerate((("C-GET", "get"), ("DICOMweb", "web")), 1):
        days = {}
        for day, count in enumerate(inputs.counts(4, 40), 1):
            days[f"{count} studies"] = date = f"2020-{month:02}-{day:02}"
            for number in range(count):
                image = workload.radiograph(number, 1024)
                image.StudyDate = date.replace("-", "")
                archive.store(image)
        service.settings["archive"] = archive.settings[way]
        backfill = partial(on_day, service, "backfill", "--rate", "1000000")
        yield row("backfill command", door, backfill, days, service)

    def run(path, day, **model):
        started = service.http.post(
            path, params={"date_from": day, "date_to": day} | model
        ).raise_for_status()
        url = f"/runs/{started.json()['id']}"
        eventually(lambda: get(service, url).json()["state"] == "finished", _PATIENCE_SECONDS)
        assert get(service, url).json()["done"]
        return url

    def compare(day):
        get(service, f"{run('/runs/compare', day, lungs='shape-model')}/comparison")

    compare_command = partial(on_day, service, "model", "compare", "--lungs", "shape-model")
    yield row("reanalyse", "command", partial(on_day, service, "reanalyse"), days, service)
    yield row("reanalyse", "HTTP", partial(run, "/runs/reanalyse"), days, service)
    yield row("model compare", "command", compare_command, days, service)
    yield row("model compare", "HTTP", compare, days, service)


def pages(inputs, folder):
    """A service has one size, so each gets a row."""
    service, stored = Service(folder / "filled"), 0
    runtime = Runtime.open(Settings(data_dir=service.settings["data_dir"]))
    with service:
        for count in inputs.counts(2000, 20_000):
            fill(runtime, count - stored, candidates=1)
            vary(runtime)
            stored = count
            for feature, path in (
                ("worklist", "/studies"),
                ("worklist, a search", "/studies?patient=nobody"),
                ("quality page", "/quality"),
            ):
                yield row(feature, "HTTP", partial(get, service), {f"{count} studies": path}, service, _READS)


def as_new_study(files, folder):
    return workload.as_new_study([pydicom.dcmread(file) for file in files], Path(mkdtemp(dir=folder)))


def series_path(file):
    header = pydicom.dcmread(file, stop_before_pixels=True)
    return f"/studies/{header.StudyInstanceUID}/series/{header.SeriesInstanceUID}"


def get(service, path):
    return service.http.get(path).raise_for_status()


def answered(service, **request):
    response = service.http.post("/detect", params={"wait": _PATIENCE_SECONDS}, **request)
    statuses = {each["status"] for each in response.json().get("inputs", ())}
    assert statuses == {"done"}, response.text[:1000]


def upload(service, files, **request):
    answered(service, files=[("files", (file.name, file.read_bytes())) for file in files], **request)


def push(service, arrivals, destination, files):
    """By C-STORE, until the destination has the result."""
    is_compressed = pydicom.filereader.read_file_meta_info(files[0]).TransferSyntaxUID.is_compressed
    before, calling = arrivals(), destination[:_AE_TITLE_LENGTH]
    workload.push(
        service.settings["dicom_port"], files, offer="-xu" if is_compressed else "-xe", calling=calling
    )
    eventually(lambda: arrivals() > before, _PATIENCE_SECONDS)


def on_day(service, *arguments):
    """The last argument is the day."""
    *words, day = arguments
    command(service, *words, "--from", day, "--to", day)
