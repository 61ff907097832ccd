"""What ``nodulecad doctor`` checks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nodulecad.dicom.tls import tls_context
from nodulecad.errors import ArchiveError, ConfigurationError, ConflictError, DeliveryError, NodulecadError
from nodulecad.logs import describe
from nodulecad.pipeline.archive.connection import client_for
from nodulecad.pipeline.delivery.peers import Pacs, peer_for
from nodulecad.pipeline.models.checking_work import check_model
from nodulecad.pipeline.models.choice import ModelChoice, model_in_use
from nodulecad.pipeline.models.switching import names_in_use
from nodulecad.pipeline.runtime import Runtime, database_of
from nodulecad.settings import Archive, Destination, Settings, load_settings
from nodulecad.storage import statistics
from nodulecad.storage.archive import find_poll
from nodulecad.storage.files import FileStore
from nodulecad.storage.heartbeats import live_workers
from nodulecad.storage.ownership import handing_over
from nodulecad.storage.pairing import try_writing
from nodulecad.storage.shadow_mode import shadow_mode_since
from nodulecad.storage.tables import DeliveryStatus

_FILES_SAMPLED = 200


@dataclass(frozen=True)
class CheckResult:
    subject: str
    ok: bool
    text: str


def run_checks(config: Path | None) -> Iterator[CheckResult]:
    try:
        settings = load_settings(config)
    except ConfigurationError as error:
        yield CheckResult("settings", False, str(error))
        return
    checks: dict[str, Callable[[Settings], str]] = {
        "settings": _settings,
        "disk": _disk,
        "database": _database,
        "models": _models,
        "shadow mode": _shadow_mode,
        **{f"destination {target.label}": partial(_echo, target) for target in settings.destinations},
    }
    if archive := settings.archive:
        checks[f"archive {archive.label}"] = partial(_archive, archive)
    for subject, check in checks.items():
        try:
            with handing_over(settings.data_dir):
                text = check(settings)
            yield CheckResult(subject, True, text)
        except DeliveryError as error:
            yield CheckResult(subject, False, error.explanation)
        except (NodulecadError, OSError) as error:
            yield CheckResult(subject, False, str(error))
        except Exception as error:  # noqa: BLE001 - the edge; the other checks must still run
            yield CheckResult(subject, False, f"An unexpected {describe(error)}")


def _settings(settings: Settings) -> str:
    settings.check_listening_is_safe()
    if tls := settings.dicom_tls:
        tls_context(tls.certificate, tls.key, tls.ca, server=True)
    return (
        f"{settings.ae_title} on {settings.host}, DICOM port {settings.dicom_port}, "
        f"HTTP port {settings.http_port}, {len(settings.destinations)} destination(s)"
    )


def _disk(settings: Settings) -> str:
    files = FileStore(settings.data_dir, settings.min_free_mb * 2**20)
    files.prepare()
    files.check_writable()
    return f"{files.root} can be written, and has {files.free_bytes() / 2**30:.1f} GiB free"


def _database(settings: Settings) -> str:
    runtime = Runtime.open(settings)
    with runtime.database.writing() as session:
        try_writing(session)
    with runtime.database.reading() as session:
        workers = sum(live_workers(session).values())
        newest = statistics.newest_files(session, _FILES_SAMPLED)
        deliveries = statistics.deliveries_by_destination(session)
    configured = {target.label for target in settings.destinations}
    for (name, status), (count, _) in deliveries.items():
        if status is DeliveryStatus.QUEUED and name not in configured:
            raise ConfigurationError(f"{count} report(s) are queued for {name}, which is not in DESTINATIONS")
    if missing := sum(not runtime.files.path(name).exists() for name in newest):
        raise ConfigurationError(f"{missing} of the {len(newest)} newest images have no file in DATA_DIR")
    return f"{runtime.database.url.get_backend_name()} is up to date, with {workers} worker(s) running"


def _models(settings: Settings) -> str:
    names = check_model(settings)
    text = f"{names.radiograph} and {names.ct}"
    try:
        runtime = Runtime.open(settings)
    except NodulecadError:  # The database's check has said why.
        return text
    with runtime.database.reading() as session:
        model = model_in_use(runtime, session)
    if model.is_same(ModelChoice.of(settings)):
        return text
    in_use = names_in_use(runtime, model)
    return f"{in_use.radiograph} and {in_use.ct} are in use ({model}); the settings name {text}"


def _shadow_mode(settings: Settings) -> str:
    with database_of(settings).reading() as session:
        since, deliveries = shadow_mode_since(session), statistics.deliveries_by_destination(session)
    owed = sum(count for (_, status), (count, _) in deliveries.items() if status is DeliveryStatus.OWED)
    unsent = f"{owed} correction(s) of delivered results were withheld: see GET /failures"
    if since:
        ending = "" if settings.shadow_mode else ". It ends when 'serve' starts with these settings"
        return f"ON since {since:%Y-%m-%d %H:%M} UTC, so nothing is sent{ending}" + f". {unsent}" * bool(owed)
    if owed:
        raise ConflictError(f"off, but {unsent}, and resend them")
    return "ON from the next start, and then nothing is sent" if settings.shadow_mode else "off"


def _echo(destination: Destination, settings: Settings) -> str:
    peer = peer_for(destination, settings)
    if isinstance(peer, Pacs):
        peer.echo()
        return "answers"
    links = "" if settings.public_url else f". Without PUBLIC_URL, links go to {settings.review_address}"
    return peer.check() + links


def _archive(archive: Archive, settings: Settings) -> str:
    services = client_for(archive, settings.ae_title).check()
    with database_of(settings).reading() as session:
        poll = find_poll(session) if archive.poll_seconds else None
    if poll and poll.failure:
        raise ArchiveError(f"It offers {services}, but the last poll had a fault. {poll.failure}")
    return services
