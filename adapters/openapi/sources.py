"""Reads each document once for all the connections that use it, and again when it changes."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from yarl import URL

from adapters.openapi.api import Api, bad_document, read_api
from adapters.openapi.fetching import DocumentFile, DocumentUrl
from adapters.openapi.operations import Location, Site
from adapters.protocol.errors import UpstreamError
from adapters.tasks import Tasks, first_of
from adapters.transports.http_base import as_written, origin_of

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30.0
"""After which a document is read again if the reading process, and not the document, was at fault."""

_FRESH_SECONDS = 1.0
_LINGER_SECONDS = 600.0  # for which a document is kept after its last connection
_MOST_LOGGED = 20


@dataclass(frozen=True)
class SourceSettings:
    """All that a document's tools depend on. It holds nothing of any one person."""

    spec: str = field(repr=False)
    site: Site = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    """To send when fetching the document."""

    @classmethod
    def of(
        cls, spec: str, url: str | None, headers: Mapping[str, str], common_headers: Mapping[str, str]
    ) -> "SourceSettings":
        """`headers` are those of one person's calls, and `common_headers` the ones that all have alike."""
        document = as_written(spec) if "://" in spec else None
        base = as_written(url) if url else None
        supplied: set[tuple[Location, str]] = {("header", name.lower()) for name in headers}
        supplied |= {("query", name) for name in (base.query if base else ())}
        cookies = (
            pair for name, text in headers.items() if name.lower() == "cookie" for pair in text.split(";")
        )
        supplied |= {("cookie", pair.partition("=")[0].strip()) for pair in cookies}
        site = Site(str(base) if base else None, str(document) if document else None, frozenset(supplied))
        is_at_the_api = document is not None and origin_of(document) == origin_of(base or document)
        return cls(spec, site, tuple(common_headers.items()) if is_at_the_api else ())


class ApiSource:
    def __init__(self, settings: SourceSettings, tasks: Tasks) -> None:
        self.listeners: set[Callable[[], None]] = set()
        """One for each open connection. They are called when `api` has been replaced."""
        self.api: Api | None = None
        self._site, self._tasks = settings.site, tasks
        url = settings.site.document_url
        self._document = DocumentUrl(url, dict(settings.headers)) if url else DocumentFile(settings.spec)
        self._label = f"at {URL(url).origin()}" if url else settings.spec  # the rest of a URL can hold a key
        self._version = ""
        self._refusal: UpstreamError | None = None  # of that version
        self._failure: UpstreamError | None = None
        self._looking: asyncio.Task[None] | None = None
        self._looked_at = self._wanted_at = self._retry_at = time.monotonic()

    async def load(self) -> Api:
        """The API for a new connection. The first one, as after a restart, looks for a newer document."""
        self._wanted_at = time.monotonic()
        if not (self.api and self.listeners):
            await self._look()
        if self.api is None:
            raise UpstreamError.like(
                self._failure or bad_document("could not be read; see the gateway's log")
            )
        return self.api

    async def watch(self) -> None:
        """Look for changes while there are connections. Returns once there have long been none."""
        while self.listeners or time.monotonic() - self._wanted_at < _LINGER_SECONDS:
            await asyncio.sleep(self._document.pause)
            if self.listeners:
                self._wanted_at = time.monotonic()
                await self._look()

    async def _look(self) -> None:
        """Everybody waits for the same look, which goes on if they give up."""
        is_fresh = time.monotonic() - self._looked_at < min(_FRESH_SECONDS, self._document.pause / 2)
        if self._looking is None or (self._looking.done() and not is_fresh):
            self._looking = self._tasks.spawn(self._update())
        await first_of(self._looking)

    async def _update(self) -> None:
        if self._refusal and self._refusal.kind != "bad_document" and time.monotonic() > self._retry_at:
            self._version = ""
        try:
            if (data := await self._document.fetch(anew=not self._version)) is not None:
                await self._take(data)
            failure = self._refusal
        except UpstreamError as error:
            failure = UpstreamError.like(error)
        if failure and self.api and str(failure) != str(self._failure):
            logger.warning("The API %s is served as it was, since %s", self._label, failure)
        self._failure, self._looked_at = failure, time.monotonic()

    async def _take(self, data: bytes) -> None:
        version = (await asyncio.to_thread(hashlib.sha256, data)).hexdigest()[:32]
        if version == self._version:
            return
        try:
            api = await read_api(data, self._site, version)
            if self.api and api.origin != self.api.origin:
                raise bad_document(
                    f'now names another server, {api.origin}; if that is right, put it in "url"'
                )
        except UpstreamError as error:
            self._version, self._refusal = version, UpstreamError.like(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return
        self.api, self._version, self._refusal = api, version, None
        for problem in api.left_out[:_MOST_LOGGED]:
            logger.warning("The API %s: %s", self._label, problem)
        for listener in list(self.listeners):
            listener()


class ApiSources:
    def __init__(self) -> None:
        self._sources: dict[SourceSettings, ApiSource] = {}
        self._tasks = Tasks()

    def get(self, settings: SourceSettings) -> ApiSource:
        if settings not in self._sources:
            self._sources[settings] = source = ApiSource(settings, self._tasks)
            self._tasks.spawn(source.watch()).add_done_callback(lambda _: self._sources.pop(settings))
        return self._sources[settings]

    async def close(self) -> None:
        await self._tasks.cancel()
