"""The errors that nodulecad raises on purpose. Each message names a cause and holds no patient data."""

_LONGEST_COMMENT = 200


class NodulecadError(Exception):
    """The root of all our errors."""


class InvalidInputError(NodulecadError):
    """A file, list or value is damaged or makes no sense. Trying it again cannot help."""


class LimitExceededError(InvalidInputError):
    """An input is larger than a stated limit."""


class BlankImageError(InvalidInputError):
    """Compressed pixels decode to zeros, as those of a damaged stream may."""


class NotAnalysableError(NodulecadError):
    """A sound input that the detector is not made for, such as a lateral view. It is skipped."""


class ConfigurationError(NodulecadError):
    """A setting, a model file or an optional package is missing or wrong."""


class OtherWeightsError(ConfigurationError):
    """The operating points at hand were measured for other weights."""


class NotFoundError(NodulecadError):
    """What was asked for is not stored."""


class ConflictError(NodulecadError):
    """A request contradicts what is stored, or does not fit its present state."""


class UnavailableError(NodulecadError):
    """The disk or the database cannot take the work now. Trying again later may help."""


class NotReadyError(NodulecadError):
    """More of an input may be on its way, so its analysis is put off by ``seconds``."""

    def __init__(self, seconds: float) -> None:
        super().__init__("More of the input may be on its way")
        self.seconds = seconds


class DeliveryError(NodulecadError):
    """A destination could not be reached, or did not store a report.

    ``comment`` is the peer's own Error Comment. It may name a patient, so it is no part of the message.
    ``may_be_stored`` says that the report went out, and no verdict on it came back.
    """

    def __init__(self, cause: str, comment: str = "", *, may_be_stored: bool = False) -> None:
        super().__init__(cause)
        self.may_be_stored = may_be_stored
        self.comment = "".join(c if c.isprintable() else " " for c in comment[:_LONGEST_COMMENT]).strip()

    @property
    def explanation(self) -> str:
        """The cause with the peer's comment: for whoever may see patient data, and never for the log."""
        return f"{self} ({self.comment})" if self.comment else str(self)


class ArchiveError(NodulecadError):
    """The archive did not answer a query, or did not send all that was asked for."""


class ArchiveUnreachableError(ArchiveError):
    """The archive is down or does not serve us, so no other request would fare better."""
