"""QIDO-RS and WADO-RS (PS3.18 10.6 and 10.4)."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.message import Message
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from nodulecad.connections import CHECK_ADDRESS, HttpPeer
from nodulecad.dicom.archive.protocol import MOST_MATCHES, FindResult, Keys, Level, Spool
from nodulecad.dicom.values import tag_of
from nodulecad.errors import ArchiveError, ArchiveUnreachableError, InvalidInputError
from nodulecad.formats.multipart import MultipartSplitter
from nodulecad.logs import describe

if TYPE_CHECKING:
    import httpx

_PAGE = 200
_AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'
_PATHS = {
    Level.STUDY: "/studies",
    Level.SERIES: "/studies/{StudyInstanceUID}/series",
    Level.IMAGE: "/studies/{StudyInstanceUID}/series/{SeriesInstanceUID}/instances",
}
_NOT_SERVING = (
    *(HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS),
    *(HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT),
)


class DicomWebArchive(HttpPeer):
    """``url`` is the service's root. No address that it names in an answer is followed."""

    def find(self, level: Level, keys: Keys) -> FindResult:
        """A short page need not be the last, since a server may have a smaller page size of its own."""
        path = _PATHS[level]
        asked = {keyword: value for keyword, value in keys.items() if f"{{{keyword}}}" not in path}
        query = [(keyword, value) for keyword, value in asked.items() if value]
        query.append(("includefield", ",".join(map(_tag, asked))))
        matches: dict[tuple[str, ...], Keys] = {}
        offset = 0
        while offset <= MOST_MATCHES:
            # What a query may hold as it is stays so, since Orthanc 1.10 does not undo escapes there.
            paged = urlencode([*query, ("limit", _PAGE), ("offset", offset)], safe=",/:@", quote_via=quote)
            page = self._page(f"{path.format_map(keys)}?{paged}", keys)
            known = len(matches)
            matches |= {tuple(match.values()): match for match in page.matches}
            if len(matches) == known:  # The page is empty, or the server ignores the offset.
                return FindResult(list(matches.values()), page.is_capped or len(page.matches) == _PAGE)
            offset += len(page.matches)
        return FindResult(list(matches.values()), is_capped=True)

    def retrieve(self, study_uid: str, series_uid: str, spool: Spool) -> None:
        with self._get(f"/studies/{study_uid}/series/{series_uid}", _AS_STORED) as response:
            if response.status_code != HTTPStatus.OK:  # 206 says that some objects are left out.
                raise ArchiveError(f"The archive answered WADO-RS with HTTP {response.status_code}")
            header = Message()
            header["content-type"] = response.headers.get("content-type", "")
            try:
                splitter = MultipartSplitter(header.get_boundary(), spool.new_file)
                for chunk in response.iter_bytes():
                    splitter.write(chunk)
                splitter.finish()
            except InvalidInputError as error:
                raise ArchiveError(f"The archive's answer to WADO-RS cannot be used. {error}") from error

    def describe(self) -> str:
        return "QIDO-RS and WADO-RS"

    def _page(self, path: str, keys: Keys) -> FindResult:
        with self._get(path, "application/dicom+json") as response:
            status, body = response.status_code, response.read()
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return FindResult([], is_capped=True)
        if status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
            raise ArchiveError(f"The archive answered QIDO-RS with HTTP {status}: {CHECK_ADDRESS}")
        try:
            found = json.loads(body.strip() or b"[]")
            matches: list[Keys] = [{keyword: _value(each, keyword) for keyword in keys} for each in found]
        except (ValueError, TypeError, AttributeError) as error:
            raise ArchiveError(f"The archive's answer is not DICOMweb: {CHECK_ADDRESS}") from error
        return FindResult(matches, "additional results" in response.headers.get("warning", ""))

    @contextmanager
    def _get(self, path: str, accept: str) -> Iterator["httpx.Response"]:
        import httpx

        # Compressing images for the trip takes an archive longer than sending them.
        headers = {"Accept": accept, "Accept-Encoding": "identity", "Cache-Control": "no-cache"}
        if self.authorization:
            headers["Authorization"] = self.authorization
        try:
            with httpx.stream(
                "GET",
                self.url.rstrip("/") + path,
                headers=headers,
                timeout=self.timeout_seconds,
                verify=self.tls,
                trust_env=False,  # A proxy named in the environment must not see patient data.
            ) as response:
                if response.status_code in _NOT_SERVING:
                    raise ArchiveUnreachableError(f"The archive answered HTTP {response.status_code}")
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ArchiveUnreachableError(f"Cannot connect to the archive: {describe(error)}") from error
        except httpx.HTTPError as error:
            raise ArchiveError(f"The archive broke off: {describe(error)}") from error


def _tag(keyword: str) -> str:
    return f"{tag_of(keyword):08X}"


def _value(dataset: Mapping[str, Any], keyword: str) -> str:
    """As DIMSE would give it (PS3.18 annex F)."""
    values = dataset.get(_tag(keyword), {}).get("Value") or []
    texts = ("=".join(each.values()) if isinstance(each, dict) else each for each in values)
    return "\\".join(str(each) for each in texts if each is not None).strip(" \0")
