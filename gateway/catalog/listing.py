"""Reads a server's lists, page by page, and repairs their entries."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from mcp_types.jsonrpc import METHOD_NOT_FOUND
from msgspec import Raw, Struct, field

from adapters.client.connection import Connection
from adapters.protocol import jsonrpc
from adapters.protocol.errors import RpcError, UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.entries import read_all
from gateway.catalog.schemas import repair

MAX_PAGES = 2_000
MAX_ENTRIES = 20_000


class UpstreamListing(Struct, frozen=True):
    """Everything that a server lists, under its own names. The listing cache stores this."""

    capabilities: JsonObject = field(default_factory=dict)
    instructions: str = ""
    tools: list[JsonObject] = field(default_factory=list)
    prompts: list[JsonObject] = field(default_factory=list)
    resources: list[JsonObject] = field(default_factory=list)
    templates: list[JsonObject] = field(default_factory=list)
    needs_auth: bool = field(default=False, name="locked")  # its name in stored listings
    """Whether the server lists its tools only to users who have linked an account."""


NEEDS_AUTH = UpstreamListing(needs_auth=True)


@dataclass(frozen=True)
class ListKind:
    field: str
    method: str
    member: str
    key: str
    repair: Callable[[object], JsonObject]

    @property
    def capability(self) -> str:
        return self.method.partition("/")[0]


LISTS = {
    "tools": [ListKind("tools", "tools/list", "tools", "name", repair.tool)],
    "prompts": [ListKind("prompts", "prompts/list", "prompts", "name", repair.prompt)],
    "resources": [
        ListKind("resources", "resources/list", "resources", "uri", repair.resource),
        ListKind(
            "templates", "resources/templates/list", "resourceTemplates", "uriTemplate", repair.template
        ),
    ],
}
"""The kinds of list, by the capability that announces them. Change notifications use the same names."""


@dataclass(frozen=True)
class Fetched:
    entries: list[JsonObject]
    problems: list[str]
    """The reasons why entries, or the rest of the list, are missing."""
    broke_off: bool = False
    """Whether a later page failed, so that another attempt may bring more."""


def announces(connection: Connection, capability: str) -> bool:
    """Whether the server has lists of this kind. One that announces nothing may have tools all the same."""
    capabilities = connection.server_info.capabilities
    return capability in capabilities or (capability == "tools" and not capabilities)


async def fetch(connection: Connection, kind: ListKind, timeout: float) -> Fetched:
    """Read every page of one list. Raises only if the first page fails."""
    items: list[Raw] = []
    pages: set[tuple[str, str | None]] = set()  # each page's cursor to the next, and its first entry
    params: JsonObject = {}
    problem, broke_off = None, False
    deadline = asyncio.get_running_loop().time() + timeout
    while True:
        try:
            seconds = max(round(deadline - asyncio.get_running_loop().time(), 1), 0.1)
            page = await connection.request(kind.method, params, timeout=seconds)
            items += (listed := _items(page, kind))
            cursor = jsonrpc.member(page, "nextCursor")
        except (RpcError, UpstreamError) as error:
            code = error.code if isinstance(error, RpcError) else None
            if pages:
                problem, broke_off = f"page {len(pages) + 1} of {kind.method} failed", True
            elif code != METHOD_NOT_FOUND:
                if kind.field != "templates":
                    raise
                problem = f"{kind.method} failed"  # not raised, or the resources would be lost too
            break
        # The empty string is a cursor like any other. A server that means "the end" by it repeats a page.
        # The cursor alone cannot show that, since some servers give the same one for every page.
        first = jsonrpc.short_text(jsonrpc.members_of(listed[0]) or {}, kind.key) if listed else None
        has_more = isinstance(cursor, str) and (cursor, first) not in pages
        if len(items) + has_more > MAX_ENTRIES:
            problem = f"{kind.method} was cut off at the limit of {MAX_ENTRIES:,} entries"
            break
        if not has_more:
            break
        if len(pages) + 1 >= MAX_PAGES:
            problem = f"{kind.method} was cut off after {len(pages) + 1:,} pages"
            break
        pages.add((cursor, first))
        params = {"cursor": cursor}
    entries, problems = await read_all(items[:MAX_ENTRIES], kind.method, kind.key, kind.repair)
    return Fetched(entries, [*problems, problem] if problem else problems, broke_off)


def _items(page: jsonrpc.Result, kind: ListKind) -> list[Raw]:
    listed = page.get(kind.member)
    try:
        # Go servers write an empty list as null.
        return [] if listed is None or bytes(listed) == b"null" else jsonrpc.decode_items(listed)
    except jsonrpc.MALFORMED:
        raise UpstreamError(f"its answer to {kind.method} holds no list") from None
