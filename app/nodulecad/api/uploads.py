"""Reading a request's body into the file store as it comes, whether it is one file or multipart."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from email.message import Message

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from nodulecad import limits
from nodulecad.errors import InvalidInputError
from nodulecad.storage.files import FileStore, NewFile, disk_faults


@dataclass(kw_only=True)
class Part:
    """``filename`` is None for a form field, and for a part that comes with no form at all."""

    file: NewFile
    name: str = ""
    filename: str | None = None
    taken: bool = False

    def take(self) -> NewFile:
        """The file, which from now on is the taker's to keep or discard."""
        self.taken = True
        return self.file

    def start(self, count: int) -> bytes:
        with disk_faults(), self.file.path.open("rb") as file:
            return file.read(count)

    def content(self) -> bytes:
        content = self.start(limits.MAX_TEXT_BYTES + 1)
        limits.enforce(len(content), limits.MAX_TEXT_BYTES, "bytes of text")
        return content


def content_type(request: Request) -> Message:
    header = Message()
    header["content-type"] = request.headers.get("content-type", "")
    return header


@asynccontextmanager
async def received_parts(request: Request, files: FileStore) -> AsyncIterator[list[Part]]:
    """The body's parts. Those that were not taken are gone at the end of the block."""
    files.check_room()
    parts: list[Part] = []
    try:
        if content_type(request).get_content_maintype() == "multipart":
            await _Splitter(files, parts).read(request)
        else:
            parts.append(Part(file=files.create()))
            async for chunk in request.stream():
                parts[0].file.write(chunk)
            parts[0].file.close()
        yield parts
    finally:
        for part in parts:
            if not part.taken:
                part.file.discard()


class _Splitter:
    """Starlette's own parser knows forms only, not STOW-RS, and spools patient data elsewhere."""

    def __init__(self, files: FileStore, parts: list[Part]) -> None:
        self._files, self._parts = files, parts
        self._field, self._value = bytearray(), bytearray()
        self._ended = False

    async def read(self, request: Request) -> None:
        boundary = content_type(request).get_boundary()
        if not boundary:
            raise InvalidInputError("The multipart Content-Type has no boundary")
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": self._begin_part,
                    "on_header_field": lambda data, start, end: self._field.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                    "on_header_end": self._end_header,
                    "on_part_data": lambda data, start, end: self._parts[-1].file.write(data[start:end]),
                    "on_part_end": lambda: self._parts[-1].file.close(),
                    "on_end": self._end,
                },
            )
            async for chunk in request.stream():
                parser.write(chunk)
        except FormParserError as error:
            raise InvalidInputError("The multipart body is malformed") from error
        if not self._ended:
            raise InvalidInputError("The multipart body is cut short")

    def _begin_part(self) -> None:
        limits.enforce(len(self._parts) + 1, limits.MAX_PARTS, "parts in one request")
        self._parts.append(Part(file=self._files.create()))

    def _end_header(self) -> None:
        if self._field.lower() == b"content-disposition":
            header = Message()
            header["content-disposition"] = self._value.decode(errors="replace")
            self._parts[-1].name = str(header.get_param("name", "", "content-disposition"))
            self._parts[-1].filename = header.get_filename()
        self._field.clear()
        self._value.clear()

    def _end(self) -> None:
        self._ended = True
