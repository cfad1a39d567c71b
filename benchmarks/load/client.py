"""An MCP client that costs little, and checks every reply."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import aiohttp
from msgspec import DecodeError, Struct, json
from yarl import URL

from benchmarks.load.echo import LEGACY, MODERN, VERSION_KEY, Row, rows

_INFO = {"name": "load", "version": "1"}
_ENVELOPE = {
    VERSION_KEY: MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _INFO,
}
_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
_NUMBERS = itertools.count(1)


class WrongReply(Exception):
    """It is not the answer to this request."""


class ToolError(Exception):
    """It is the answer to this request, and says that the call failed."""


class Refused(Exception):
    """The request got an HTTP error or a JSON-RPC error."""


class _Text(Struct):
    text: str


class _Table(Struct):
    rows: list[Row]


class _Tool(Struct):
    name: str
    description: str = ""


class _Result(Struct, rename="camel"):
    content: list[_Text] = []
    structured_content: _Table | None = None
    is_error: bool = False
    tools: list[_Tool] = []


class _Error(Struct):
    message: str


class _Reply(Struct):
    id: int | None = None
    result: _Result | None = None
    error: _Error | None = None


_decode_reply = json.Decoder(_Reply).decode


def open_http(*, keep_alive: bool = True) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, force_close=not keep_alive)
    timeout = aiohttp.ClientTimeout(sock_read=120)
    return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())


class Stream:
    """An open stream of changes."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.changes = 0
        """How often it has said that the tools changed."""
        self._response, self._reading = response, asyncio.create_task(self._read(response))

    async def _read(self, response: aiohttp.ClientResponse) -> None:
        with suppress(aiohttp.ClientError):
            async for line in response.content:
                self.changes += b"notifications/tools/list_changed" in line

    @property
    def is_open(self) -> bool:
        return not self._reading.done()

    def close(self) -> None:
        self._reading.cancel()
        self._response.close()


async def _accepted(response: aiohttp.ClientResponse) -> aiohttp.ClientResponse:
    if response.ok:
        return response
    text = await response.text()
    with suppress(DecodeError):
        if error := _decode_reply(text).error:
            text = error.message
    raise Refused(f"HTTP {response.status}: {text[:300]}")


@dataclass
class Client:
    http: aiohttp.ClientSession
    url: URL
    server: str | None = None
    """With one, tools are called through Toolbooth's `call_tool`."""
    headers: dict[str, str] = field(default_factory=dict)
    modern: bool = True
    name: str = "somebody"
    """The first word of each call's text, by which a server can tell its callers apart."""

    async def start_session(self) -> Self:
        """Speak the legacy era from now on."""
        self.modern = False
        params = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": _INFO}
        async with await self.post("initialize", params) as response:
            await response.read()
        self.headers = {**self.headers, "mcp-protocol-version": LEGACY}
        if session := response.headers.get("mcp-session-id"):
            self.headers["mcp-session-id"] = session
        async with await self._post(None, "notifications/initialized", {}):
            return self

    async def call(self, tool: str = "echo") -> None:
        """No two calls send the same text, so a reply that was meant for another is found out."""
        text = f"{self.name} {next(_NUMBERS)}".ljust(100, ".")
        result = await self._request("tools/call", self.params(tool, text=text))
        table = _Table(rows()) if tool == "rows" else None
        if result != _Result([_Text(text)], table):
            raise WrongReply(f"{text} was answered with {result!r:.300}")

    async def call_with(self, tool: str, **arguments: object) -> str:
        """Returns the first text of the result."""
        return (await self._request("tools/call", self.params(tool, **arguments))).content[0].text

    async def run_script(self, code: str) -> str:
        result = await self._request("tools/call", {"name": "run_script", "arguments": {"code": code}})
        return result.content[0].text

    async def tools(self) -> dict[str, str]:
        """The description of each listed tool."""
        return {tool.name: tool.description for tool in (await self._request("tools/list", {})).tools}

    async def listen(self) -> Stream:
        if self.modern:
            wanted = {"notifications": {"toolsListChanged": True}}
            return Stream(await self.post("subscriptions/listen", wanted))
        return Stream(await _accepted(await self.http.get(self.url, headers={**_HEADERS, **self.headers})))

    async def search(self, query: str) -> None:
        result = await self._request("tools/call", {"name": "search_tools", "arguments": {"query": query}})
        if not json.decode(result.content[0].text)["tools"]:
            raise WrongReply(f"Nothing was found for {query!r}")

    async def abandon_call(self) -> None:
        """Hang up once the server is at work."""
        params = {**self.params("slow", text="abandoned"), "_meta": {"progressToken": 1}}
        (await self.post("tools/call", params)).close()

    async def abandon_stream(self) -> None:
        (await self.listen()).close()

    def params(self, tool: str, **arguments: object) -> dict[str, Any]:
        params = {"name": f"{self.server}__{tool}" if self.server else tool, "arguments": arguments}
        return {"name": "call_tool", "arguments": params} if self.server else params

    async def post(self, method: str, params: dict[str, Any]) -> aiohttp.ClientResponse:
        """Send a request, and leave the body of its reply unread."""
        return await self._post(next(_NUMBERS), method, params)

    async def _request(self, method: str, params: dict[str, Any]) -> _Result:
        request_id = next(_NUMBERS)
        async with await self._post(request_id, method, params) as response:
            body = await response.read()
        if response.content_type == "text/event-stream":
            body = body.rpartition(b"data:")[2].partition(b"\n")[0]
        reply = _decode_reply(body)
        if reply.error:
            raise Refused(reply.error.message)
        if reply.id != request_id or reply.result is None:
            raise WrongReply(f"Request {request_id} got HTTP {response.status}: {body[:300]!r}")
        if reply.result.is_error:
            raise ToolError(reply.result.content[0].text)
        return reply.result

    async def _post(
        self, request_id: int | None, method: str, params: dict[str, Any]
    ) -> aiohttp.ClientResponse:
        headers = {**_HEADERS, **self.headers}
        if self.modern:
            params = {**params, "_meta": {**params.get("_meta", {}), **_ENVELOPE}}
            headers |= {"mcp-protocol-version": MODERN, "mcp-method": method}
            if "name" in params:
                headers["mcp-name"] = params["name"]
        message: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
        if request_id is not None:
            message["id"] = request_id
        body = aiohttp.BytesPayload(json.encode(message))
        return await _accepted(await self.http.post(self.url, data=body, headers=headers))
