"""Builds each route's lists from the user's catalogue and the list variant, never from past requests."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from weakref import WeakKeyDictionary

from cachetools import LRUCache
from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from adapters.turns import Work, at_once
from gateway.catalog import listing
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.deferral import exempt_rows
from gateway.catalog.lists.forms import Form, Written, form, offers_written, written
from gateway.catalog.lists.names import advertised
from gateway.catalog.lists.routes import WITH_SEARCH, ListVariant
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tools
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config
from gateway.config.current import CurrentConfig
from gateway.upstream.names import SEPARATOR

LISTS = {kind.method: kind for kinds in listing.LISTS.values() for kind in kinds}

_KEPT_BYTES = 48 << 20


def _upstream_tools(context: ListContext) -> Iterator[tuple[Tools, Form]]:
    """Yield the upstreams' tools that a list has, each with the form in which it has them."""
    variant = context.variant
    for upstream in context.upstreams:
        if context.route.server:
            yield upstream.tools if variant.shows_apps else upstream.tools.for_model, form("own", variant)
        else:
            yield from _prefixed(context, upstream)
    if variant.shows_apps and not context.route.server:
        yield from ((tools, form("bare", variant)) for tools in _callable_by_bare_name(context.visible))


def _prefixed(context: ListContext, upstream: ServerCatalog) -> Iterator[tuple[Tools, Form]]:
    """Yield the model's tools. A deferred one is a stub on /mcp/names, and is left out on /mcp.

    The others are marked, so that the client does not defer what we chose not to. Without search we choose
    nothing and the client defers by itself, so only the operator's choice is marked.
    """
    whole, variant = upstream.tools.for_model, context.variant
    if deferred := context.deferred.get(upstream):
        whole = whole.without(deferred.rows)
        if context.kind == "names":
            yield deferred, form("stub", variant)
    marked = whole.rows if context.kind in WITH_SEARCH else exempt_rows(upstream)
    yield whole.only(marked), form("marked", variant)
    yield whole.without(marked), form("prefixed", variant)


def _callable_by_bare_name(visible: UserCatalog) -> Iterator[Tools]:
    """Yield the tools that Apps' views can call by their unprefixed name: those that it alone means."""
    seen: set[str] = set()
    unclear: set[str] = set()
    for tools in (by_server := visible.app_tools):
        unclear |= seen.intersection(tools)
        seen.update(tools)
        for name in tools.only(tools.table.matching([f"*{SEPARATOR}*"])):
            # A name with another server's prefix leads there as soon as that server lists such a tool.
            if (behind := visible.server_behind(name)) and (
                behind.tools.table is not tools.table or visible.tool(name)
            ):
                unclear.add(name)
    for tools in by_server:
        yield tools.without(sum(1 << tools.table.row_of[name] for name in unclear.intersection(tools)))


class ListCache:
    """Puts lists together from entries that are written once for everybody, and keeps the latest ones."""

    def __init__(
        self, current: CurrentConfig, gateway_tools: Callable[[ListContext], Iterable[JsonObject]]
    ) -> None:
        self._current, self._gateway_tools = current, gateway_tools
        self._fingerprints = WeakKeyDictionary[UserCatalog, dict[tuple[str, ListVariant], int]]()
        self._instructions = WeakKeyDictionary[UserCatalog, dict[ListVariant, str]]()
        self._serialized = LRUCache[tuple[int, str, ListVariant], bytes](_KEPT_BYTES, getsizeof=_cost)

    def instructions(self, visible: UserCatalog, variant: ListVariant) -> str:
        known = self._instructions.setdefault(visible, {})
        if variant not in known:
            known[variant] = instructions.for_route(ListContext(visible, variant, self._current.config)).text
        return known[variant]

    def entries(self, method: str, visible: UserCatalog, variant: ListVariant) -> list[JsonObject]:
        return list(jsonrpc.decode(self.result(method, visible, variant)[LISTS[method].member]))

    def result(self, method: str, visible: UserCatalog, variant: ListVariant) -> jsonrpc.Result:
        return at_once(self.build(method, visible, variant))

    def build(self, method: str, visible: UserCatalog, variant: ListVariant) -> Work[jsonrpc.Result]:
        """Build a list, sorted. A gateway tool takes the place of an App's stub of the same name."""
        if (text := self._serialized.get(key := (visible.serial, method, variant))) is None:
            by_key = dict(
                (yield from self._written(method, ListContext(visible, variant, self._current.config)))
            )
            yield
            entries = list(map(by_key.__getitem__, sorted(by_key))) or [b""]
            entries[0] = b"[" + entries[0]
            entries[-1] += b"]"
            yield
            text = b",".join(entries)
            if _cost(text) <= _KEPT_BYTES:
                self._serialized[key] = text
            yield
        return {LISTS[method].member: Raw(text)}

    def fingerprint(self, kind: str, visible: UserCatalog, variant: ListVariant, config: Config) -> Work[int]:
        """Return a number that differs whenever lists of this kind do. `config` is that of `visible`."""
        known = self._fingerprints.setdefault(visible, {})
        if (kind, variant) not in known:
            context, hashes = ListContext(visible, variant, config), []
            for each in listing.LISTS[kind]:
                hashes.append(hash(tuple((yield from self._written(each.method, context)))))
            known[kind, variant] = hash(tuple(hashes))
        return known[kind, variant]

    def _written(self, method: str, context: ListContext) -> Work[Iterator[Written]]:
        """Return a list's entries, after writing those that nobody has needed yet."""
        runs: list[Iterable[Written]] = []
        if method == "tools/list":
            for tools, write in _upstream_tools(context):
                if tools:
                    yield from tools.table.column(write)
                    runs.append(filter(None, tools.each(write)))
            for upstream in context.deferred if context.kind == "default" else ():
                yield from upstream.tools.table.column(advertised)
            runs.append([written(each, "name") for each in self._gateway_tools(context)])
        else:
            for upstream in context.upstreams:
                runs.append((yield from offers_written(upstream, LISTS[method], not context.route.server)))
        return chain.from_iterable(runs)


def _cost(text: bytes) -> int:
    return len(text) + 512
