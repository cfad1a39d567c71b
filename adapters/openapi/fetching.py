"""Gets a document's bytes from a file or a URL, unless it can tell that they are the same as last time."""

import asyncio
import stat
from collections.abc import Mapping
from http import HTTPStatus
from io import BytesIO
from pathlib import Path

from adapters.openapi.api import bad_document
from adapters.openapi.operations import MAX_DOCUMENT_BYTES
from adapters.protocol.errors import NotRun, UpstreamError
from adapters.transports.http_base import WebClient
from adapters.turns import turn

FILE_SECONDS, URL_SECONDS = 1.0, 15.0
"""The time between two looks at a document. A download adds as much again for each of its megabytes."""

_DOWNLOAD_SECONDS = 120
_TOO_LARGE = f"is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB; use references, or keep fewer paths"


class DocumentFile:
    def __init__(self, path: str) -> None:
        self.pause, self._path = FILE_SECONDS, Path(path)
        self._seen: object = None

    async def fetch(self, *, anew: bool) -> bytes | None:
        """The document, or None if it has not changed and is not wanted `anew`. Raises `UpstreamError`."""
        seen, self._seen = self._seen, None
        try:
            self._seen, data = await asyncio.to_thread(self._read, None if anew else seen)
        except OSError as error:
            raise bad_document(f"{self._path} cannot be read: {error.strerror}") from None
        return data

    def _read(self, seen: object) -> tuple[object, bytes | None]:
        status = self._path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise bad_document(f"{self._path} is not a file")
        if status.st_size > MAX_DOCUMENT_BYTES:
            raise bad_document(_TOO_LARGE)
        mark = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return mark, None if mark == seen else self._path.read_bytes()


class DocumentUrl(WebClient):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        super().__init__(url, headers, MAX_DOCUMENT_BYTES, keep_alive_seconds=1.0)
        self.pause = URL_SECONDS
        self._condition: dict[str, str] = {}

    async def fetch(self, *, anew: bool) -> bytes | None:
        """The document, or None if it has not changed and is not wanted `anew`. Raises `UpstreamError`."""
        condition, self._condition, self.pause = self._condition, {}, URL_SECONDS
        try:
            async with asyncio.timeout(_DOWNLOAD_SECONDS):
                await self._open_session()
                with self._translating_errors():
                    return await self._download({} if anew else condition)
        except TimeoutError:
            raise bad_document(f"took more than {_DOWNLOAD_SECONDS} s to download") from None
        except NotRun:
            raise bad_document(
                'redirects in a circle or to another origin; put its own address in "spec"'
            ) from None
        except UpstreamError as error:
            if error.kind == "bad_document":
                raise
            raise UpstreamError(f"its document cannot be fetched: {error}", error.kind) from None
        finally:
            await self.close()

    async def _download(self, condition: dict[str, str]) -> bytes | None:
        headers = {"accept": "application/json, application/yaml, */*;q=0.5", **condition}
        async with self._http.get(self._url, headers=headers) as response:
            if condition and response.status == HTTPStatus.NOT_MODIFIED:
                self._condition = condition
                return None
            if response.status != HTTPStatus.OK:
                needs_sign_in = response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
                fix = 'save it as a file, and name that in "spec"' if needs_sign_in else 'check "spec"'
                raise bad_document(f"cannot be fetched (HTTP {response.status}); {fix}")
            data = BytesIO()
            async for chunk in response.content.iter_any():
                if data.tell() + len(chunk) > self._limit:
                    raise bad_document(_TOO_LARGE)
                data.write(chunk)
                await turn()
            if (tag := response.headers.get("etag", "")) and tag.isascii():
                self._condition = {"if-none-match": tag}
            self.pause = URL_SECONDS * (1 + (data.tell() >> 20))
            return data.getvalue()
