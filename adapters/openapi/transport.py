"""One owner's connection to a REST API. It answers MCP's requests itself, as a legacy server would."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import nullcontext
from http import HTTPStatus
from io import BytesIO

import aiohttp
from mcp_types.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND
from msgspec import Raw
from yarl import URL

from adapters import turns
from adapters.openapi import results
from adapters.openapi.api import Api
from adapters.openapi.operations import READ_METHODS, BadArgument, Operation
from adapters.openapi.requests import Request, request_for
from adapters.openapi.sources import ApiSource
from adapters.protocol import jsonrpc, mcp, reading, shallow
from adapters.protocol.errors import SERVER_IS_AWAY, RpcError, UpstreamError
from adapters.protocol.jsonrpc import JsonObject, Result
from adapters.transports.base import Frame, Inlet, Receiver
from adapters.transports.bearer import Bearer
from adapters.transports.http_base import WebTransport, origin_of
from adapters.transports.knocking import knock

_MOST_REDIRECTS = 5
_KEEP_THE_METHOD = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_FOR_READS_ONLY = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.FOUND, HTTPStatus.SEE_OTHER)
_ESCAPED_SYNTAX = re.compile("%(25|3F|23)")  # "%", "?" and "#"
_SMALL_CALL_BYTES = 16 << 10
_GREETING = {
    "protocolVersion": mcp.LEGACY,
    "capabilities": {"tools": {"listChanged": True}},
    "serverInfo": {"name": "openapi", "version": "1"},
}


class OpenApiTransport(WebTransport):
    kind = "openapi"
    stream_per_request = True
    stands_in, is_remote = True, False
    keeps_cookies = False

    def __init__(
        self,
        source: ApiSource,
        headers: Mapping[str, str],
        max_message_bytes: int,
        keep_alive_seconds: float,
        bearer: Bearer | None = None,
        *,
        has_accounts: bool = False,
    ) -> None:
        """`source` must be loaded. `has_accounts` says that any 401 means that somebody must sign in."""
        self._source, self._has_accounts = source, has_accounts
        url = self._api.site.url or self._api.origin
        super().__init__(url, headers, max_message_bytes, keep_alive_seconds, bearer)

    @property
    def _api(self) -> Api:
        assert self._source.api
        return self._source.api

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        self._source.listeners.add(self._announce_change)

    async def close(self) -> None:
        self._source.listeners.discard(self._announce_change)
        await super().close()

    async def knock(self, seconds: float) -> None:
        await knock(str(self._url), seconds)  # no request is harmless to every API

    def _announce_change(self) -> None:
        async def announce() -> None:
            await turns.turn(turns.CHORE, "listen")  # everybody's connection hears of it at one moment
            await self._receiver.inlet().take(jsonrpc.notification(mcp.LIST_CHANGED["tools"]))

        self._tasks.spawn(announce())

    async def send(self, frame: Frame) -> None:
        if (request_id := frame.request_id) is None:
            return  # no notification matters: a call is cancelled by cancelling this
        [message] = await turns.in_turns(reading.messages_in(frame.data))
        params = await turns.in_turns(shallow.members(message.params)) or {}
        with self._receiver.inlet(request_id) as inlet:
            if message.method == "tools/call":
                reply = await self._call(request_id, params, len(frame.data), inlet)
            else:
                reply = jsonrpc.reply(request_id, self._answer(message.method, params))
            await inlet.take(reply)

    def _answer(self, method: str | None, params: Result) -> JsonObject:
        if method == "tools/list":
            return self._page(jsonrpc.short_text(params, "cursor"))
        if method in ("initialize", "ping"):
            return _GREETING if method == "initialize" else {}
        raise RpcError(METHOD_NOT_FOUND, "Method not found")

    def _page(self, cursor: str | None) -> JsonObject:
        api = self._api
        version, _, number = (cursor or f"{api.version}/0").partition("/")
        if version != api.version:
            raise RpcError(INVALID_PARAMS, "The document has changed since the first page.")
        following = int(number) + 1
        more = {"nextCursor": f"{version}/{following}"} if following < len(api.pages) else {}
        return {"tools": api.pages[int(number)], **more}

    async def _call(self, request_id: int, params: Result, size: int, inlet: Inlet) -> bytes:
        api = self._api
        if (operation := api.operations.get(jsonrpc.short_text(params, "name") or "")) is None:
            raise RpcError(INVALID_PARAMS, "The API's document no longer has this operation.")
        try:
            request = await _request(api, operation, params, size)
        except BadArgument as error:
            return jsonrpc.reply(request_id, results.error_result(f"Nothing was sent. {error}"))
        with self._translating_errors():
            async with await self._response_to(request, operation) as response:
                body = await self._read_body(response, inlet)
        self.outage = None
        if response.status in SERVER_IS_AWAY:
            self.outage = UpstreamError(f"it answered HTTP {response.status}", "server_error")
        return await turns.in_turns(results.reply_for(request_id, operation, api.site, response, body))

    async def _response_to(self, request: Request, operation: Operation) -> aiohttp.ClientResponse:
        """Send the request, and follow the redirects that stay on the origin and keep the method."""
        url = self._address(request.path, request.query)
        headers = {"Accept": self._http.headers.get("accept", operation.accept), **request.headers}
        if request.cookies:
            headers["Cookie"] = "; ".join([*self._http.headers.getall("cookie", ()), *request.cookies])
        followed = _KEEP_THE_METHOD + (_FOR_READS_ONLY if request.method in READ_METHODS else ())
        # Many servers make a redirect's address from the decoded path, in which these would be syntax.
        redirects_left = 0 if _ESCAPED_SYNTAX.search(request.path) else _MOST_REDIRECTS
        while True:
            response = await self._http.request(
                request.method,
                url,
                headers=headers,
                data=None if request.body is None else _payload(request.body),
                skip_auto_headers=("content-type",),
                allow_redirects=False,
            )
            target = results.location_of(response) if response.status in followed else None
            if not target or origin_of(target) != origin_of(url) or not redirects_left:
                return response
            response.close()
            url = self._address(target.raw_path, target.raw_query_string)
            redirects_left -= 1

    def _address(self, path: str, query: str) -> URL:
        """An address on the API's origin. It has the query of the entry's `url`, which can hold a key."""
        given = {pair.partition("=")[0] for pair in query.split("&")}
        ours = (pair for pair in self._url.raw_query_string.split("&") if pair.partition("=")[0] not in given)
        return URL.build(
            scheme=self._url.scheme,
            authority=self._url.raw_authority,
            path=path,
            query_string="&".join(filter(None, (*ours, query))),
            encoded=True,
        )

    async def _guard(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # On seeing its own error for a broken socket, aiohttp would repeat a PUT or a DELETE.
        with nullcontext() if request.method in READ_METHODS else self._translating_errors():
            self._sockets.watch(response := await send(request))
        return response

    def _wants_new_token(self, response: aiohttp.ClientResponse) -> bool:
        """Other refusals are results: to an API, 403 is an everyday answer about one resource."""
        challenge = ", ".join(response.headers.getall("www-authenticate", ())).lower()
        if response.status == HTTPStatus.FORBIDDEN:
            return "insufficient_scope" in challenge
        has_token = "authorization" in response.request_info.headers
        return self._has_accounts or has_token or "bearer" in challenge


def _payload(body: bytes) -> bytes | aiohttp.BytesIOPayload:
    """aiohttp writes plain bytes in one step, and those of a file in pieces."""
    return body if len(body) <= _SMALL_CALL_BYTES else aiohttp.BytesIOPayload(BytesIO(body))


async def _request(api: Api, operation: Operation, params: Result, size: int) -> Request:
    try:
        arguments = await turns.in_turns(shallow.members(params.get("arguments", Raw()))) or {}
        if size <= _SMALL_CALL_BYTES:
            return request_for(api, operation, arguments)
        return await asyncio.to_thread(request_for, api, operation, arguments)
    except (shallow.TooMany, RecursionError):
        raise BadArgument("The arguments are too many, or nest too deeply.") from None
