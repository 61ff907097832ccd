"""How our errors are told to a DICOM sender (PS3.4 B.2.3; STOW-RS uses the same codes)."""

from nodulecad.errors import InvalidInputError, UnavailableError

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000
PROCESSING_FAILURE = 0x0110


def status_of(error: Exception) -> int:
    if isinstance(error, UnavailableError):
        return OUT_OF_RESOURCES
    return CANNOT_UNDERSTAND if isinstance(error, InvalidInputError) else PROCESSING_FAILURE
