"""The service's settings, from ``NODULECAD_*`` environment variables or a TOML file."""

import ipaddress
import os
import re
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    DirectoryPath,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.dicom.tls import tls_context
from nodulecad.errors import ConfigurationError
from nodulecad.messages.formats import MessageFormat
from nodulecad.radiograph.markers import DEFAULT_FALSE_MARKS_PER_IMAGE, LungSegmenter, Method

_EVERY_ADDRESS = ("0.0.0.0", "::")
_SHORTEST_KEY = 20
_FEWEST_DIFFERENT_TRIPLES = 14
"""Of characters in a row. A random key of the shortest length has 18."""

_FIRST_GUESSES = re.compile(
    r"password|secret|change.?me|example|nodulecad|admin|qwerty[a-z]*"
    r"|0?1234567\d*|abcdefg[a-z]*|.*openssl rand.*"
)


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, without a backslash")
    return text.strip()


def _webhook_secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{32,}", text) or len(text) % 4 == 1:
        raise ValueError(
            "a secret is 24 or more random bytes in base64: make it with 'openssl rand -base64 32'"
        )
    return secret


def _header_value(secret: SecretStr) -> SecretStr:
    """One that was read from a file often ends in a line break."""
    text = secret.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header's value is one line of ASCII")
    return SecretStr(text)


def _public_url(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("it goes into messages, so it may have no password, query or fragment")
    return url


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Label = Annotated[str, StringConstraints(pattern=r"^[ -~]{1,64}$")]
Protocol = Literal["dicom", "dicomweb", "hl7", "fhir", "webhook"]
Port = Annotated[int, Field(ge=1, le=65535)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Days = Annotated[float, Field(gt=0, le=365_000)]
Origin = Annotated[str, StringConstraints(to_lower=True, pattern=r"^https?://[^/*]+$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ServerTls(_Section):
    """Our certificate and its private key, as PEM files."""

    certificate: FilePath
    key: FilePath


class MutualTls(ServerTls):
    """Also the authority that must have signed the peer's certificate."""

    ca: FilePath


class ClientTls(_Section):
    """The peer's authority, by default the system's; and our certificate, if the peer asks for one."""

    ca: FilePath | None = None
    certificate: FilePath | None = None
    key: FilePath | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("certificate and key go together")
        return self


class Peer(_Section):
    """A DICOM node (``ae_title``, ``host``, ``port``) or a DICOMweb ``url``."""

    _NOUN: ClassVar[str]

    name: Label | None = None
    ae_title: AeTitle | None = None
    host: str | None = None
    port: Port | None = None
    tls: ClientTls | None = None
    url: HttpUrl | None = None
    authorization: Annotated[SecretStr, AfterValidator(_header_value)] | None = None

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        self._check_address()
        if self.tls and self.url and self.url.scheme != "https":
            raise ValueError(f"{self._NOUN} with tls needs an https url")
        return self

    def _check_address(self) -> None:
        node = [self.ae_title, self.host, self.port]
        if any(node) if self.url else not all(node):
            raise ValueError(f"{self._NOUN} needs either ae_title, host and port, or url")

    @property
    def label(self) -> str:
        """What it is listed under, and a destination's deliveries are queued under."""
        return self.name or self.ae_title or str(self.url and self.url.host)

    @property
    def authorization_header(self) -> str | None:
        return self.authorization.get_secret_value() if self.authorization else None

    def tls_context(self) -> ssl.SSLContext | None:
        files = self.tls
        return tls_context(files.certificate, files.key, files.ca, server=False) if files else None


_ADDRESS_FIELDS: dict[Protocol, set[str]] = {
    "dicom": {"ae_title", "host", "port"},
    "dicomweb": {"url"},
    "hl7": {"host", "port"},
    "fhir": {"url"},
    "webhook": {"url"},
}
_OPTIONAL_FIELDS: dict[Protocol, set[str]] = {
    "dicom": {"formats", "authorization"},
    "dicomweb": {"formats", "authorization"},
    "hl7": {"sending_facility", "receiving_application", "receiving_facility"},
    "fhir": {"authorization", "patient_system", "patient_issuers"},
    "webhook": {"authorization", "secret"},
}
"""Those that only some protocols have."""


class Destination(Peer):
    """Where reports go."""

    _NOUN = "a destination"

    protocol: Protocol
    formats: tuple[ReportFormat, ...] = Field((ReportFormat.TID1500,), min_length=1)
    positive_only: bool = False
    min_score: float = Field(0, ge=0, le=1)
    callers: tuple[str, ...] | None = None
    max_age_days: Positive | None = None

    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""
    patient_system: Annotated[str, StringConstraints(pattern=r"^[a-z]+:[!-~]+$")] | None = None
    patient_issuers: tuple[str, ...] = ("",)
    secret: Annotated[SecretStr, AfterValidator(_webhook_secret)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _dicom_by_default(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and not fields.get("protocol"):
            return fields | {"protocol": "dicomweb" if fields.get("url") else "dicom"}
        return fields

    def _check_address(self) -> None:
        if not self._message_format:
            super()._check_address()
        given = {name for name in self.model_fields_set if getattr(self, name)}
        needed = _ADDRESS_FIELDS[self.protocol]
        if lacking := needed - given:
            raise ValueError(f"protocol {self.protocol} needs {' and '.join(sorted(lacking))}")
        particular = set[str]().union(*_ADDRESS_FIELDS.values(), *_OPTIONAL_FIELDS.values())
        if foreign := (given & particular) - needed - _OPTIONAL_FIELDS[self.protocol]:
            raise ValueError(f"protocol {self.protocol} takes no {' or '.join(sorted(foreign))}")

    @property
    def _message_format(self) -> MessageFormat | None:
        return next((form for form in MessageFormat if form == self.protocol), None)

    @property
    def sent_formats(self) -> tuple[ReportFormat | MessageFormat, ...]:
        return (self._message_format,) if self._message_format else self.formats

    @property
    def label(self) -> str:
        """One host often has a PACS and a RIS."""
        if self._message_format and not self.name:
            return f"{self.protocol}-{self.url.host if self.url else self.host}"
        return super().label


class Archive(Peer):
    """The PACS to query and retrieve from."""

    _NOUN = "the archive"

    retrieve: Literal["get", "move"] | None = None
    poll_seconds: float = Field(60, ge=0, le=86_400)
    priors: bool = True
    timeout_seconds: Positive = 60

    @model_validator(mode="after")
    def _retrieves_one_way(self) -> Self:
        if self.url and self.retrieve:
            raise ValueError("retrieve is for a DICOM node; a url is retrieved from by WADO-RS")
        return self


class ApiKey(_Section):
    name: Label
    key: SecretStr = Field(min_length=1)
    role: Literal["read", "review", "write"] = "read"

    @property
    def is_guessable(self) -> bool:
        """It is short, repeats itself, or is made of what anyone would try first."""
        key = self.key.get_secret_value()
        rest = _FIRST_GUESSES.sub("", key.lower())
        triples = {rest[start : start + 3] for start in range(len(rest) - 2)}
        return len(key) < _SHORTEST_KEY or len(triples) < _FEWEST_DIFFERENT_TRIPLES


class AllowedCaller(_Section):
    ae_title: AeTitle
    address: IPvAnyNetwork


def usable_cores() -> int:
    from joblib import cpu_count  # Unlike os, it heeds a container's CPU quota.

    return int(cpu_count())


class Settings(BaseSettings):
    """Each field is explained in docs/settings.md."""

    model_config = SettingsConfigDict(env_prefix="NODULECAD_", frozen=True, env_ignore_empty=True)

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Field(
        default_factory=lambda: user_data_path("nodulecad")
    )
    database_url: SecretStr | None = None
    min_free_mb: int = Field(500, ge=0)

    host: str = "127.0.0.1"
    http_port: Port = 8000
    dicom_port: Port = 11112
    ae_title: AeTitle = "NODULECAD"
    http_tls: ServerTls | None = None
    dicom_tls: MutualTls | None = None
    api_keys: tuple[ApiKey, ...] = ()
    allowed_callers: tuple[AllowedCaller, ...] = ()
    allowed_origins: tuple[Origin, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    public_url: Annotated[HttpUrl, AfterValidator(_public_url)] | None = None

    workers: int = Field(default_factory=usable_cores, ge=0)
    job_seconds: Positive = 120
    method: Method = Method.DEFAULT
    lungs: LungSegmenter = LungSegmenter.LEARNED
    outlines: bool = False
    models_dir: DirectoryPath | None = None
    false_marks_per_image: float = Field(DEFAULT_FALSE_MARKS_PER_IMAGE, ge=0, le=100)
    ct_detection: bool = True
    ct_job_seconds: Positive = 900
    series_quiet_seconds: float = Field(10, ge=0, le=3600)

    shadow_mode: bool = False
    destinations: tuple[Destination, ...] = ()
    delivery_hours: Positive = 72
    delivery_timeout_seconds: Positive = 30

    archive: Archive | None = None

    keep_images_days: Positive | None = None
    keep_results_days: Positive | None = None
    keep_unclaimed_ct_days: Positive | None = None
    keep_audit_days: Days | None = None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _distinct_destinations(self) -> Self:
        if len({destination.label for destination in self.destinations}) < len(self.destinations):
            raise ValueError("two DESTINATIONS go by the same name: give each its own 'name'")
        return self

    @property
    def review_address(self) -> str:
        """PUBLIC_URL, or else our own port under the first name that the service answers to."""
        if self.public_url:
            return str(self.public_url).rstrip("/")
        own = "localhost" if self.host in _EVERY_ADDRESS else self.host
        host = next(iter(self.allowed_hosts), f"[{own}]" if ":" in own else own)
        return f"{'https' if self.http_tls else 'http'}://{host}:{self.http_port}"

    def check_listening_is_safe(self) -> None:
        if _is_loopback(self.host):
            return
        if not (self.api_keys and self.allowed_callers):
            raise ConfigurationError(
                f"HOST is {self.host}, not loopback: set both API_KEYS and ALLOWED_CALLERS first"
            )
        if weak := [key.name for key in self.api_keys if key.is_guessable]:
            raise ConfigurationError(
                f"HOST is {self.host}, not loopback, and these API_KEYS can be guessed: {', '.join(weak)}. "
                f"A key needs {_SHORTEST_KEY} or more random characters: make it with 'openssl rand -hex 24'"
            )


def load_settings(file: Path | None = None) -> Settings:
    """The environment takes precedence over the file."""
    known = {f"NODULECAD_{name.upper()}" for name in (*Settings.model_fields, "config")}
    # Kubernetes adds variables of the last two shapes for a Service named nodulecad.
    for name in os.environ.keys() - known:
        if name.startswith("NODULECAD_") and not name.startswith(("NODULECAD_PORT", "NODULECAD_SERVICE_")):
            raise ConfigurationError(f"{name} is not a setting")
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
        return Settings(**{name.lower(): value for name, value in values.items()})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigurationError(f"{file} is not TOML in UTF-8: {error}") from error
    except SettingsError as error:
        raise ConfigurationError(f"A list or table setting must be JSON: {error}") from error
    except ValidationError as error:
        # Pydantic's own text would repeat the values, and those may be keys or passwords.
        faults = (f"{'.'.join(map(str, e['loc'])).upper() or 'Settings'}: {e['msg']}" for e in error.errors())
        raise ConfigurationError("; ".join(faults)) from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
