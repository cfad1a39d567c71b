"""Builds each route's lists from the user's catalogue and the list variant, never from past requests."""

from collections.abc import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog import apps, listing, uris
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.deferral import ALWAYS_LOAD, is_exempt
from gateway.catalog.lists.routes import WITH_SEARCH, ListVariant
from gateway.catalog.server_catalog import Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.current import CurrentConfig
from gateway.upstream.names import SAFE_NAME

LISTS = {kind.method: kind for kinds in listing.LISTS.values() for kind in kinds}


def _tools(context: ListContext) -> list[JsonObject]:
    """List the upstreams' tools."""
    if context.route.server:
        tools = (tool for upstream in context.upstreams for tool in upstream.tools.values())
        listed = [tool.definition for tool in tools if tool.for_model or context.variant.shows_apps]
    elif context.variant.shows_apps:
        listed = [*map(apps.for_model_only, _prefixed(context)), *_bare_names(context.visible)]
    else:
        listed = _prefixed(context)
    return listed if context.variant.modern else list(map(_for_legacy_clients, listed))


def _prefixed(context: ListContext) -> list[JsonObject]:
    """List the model's tools. A deferred one is a stub on /mcp/names, and is left out on /mcp."""
    deferred = set(context.deferred)
    tools = (tool for upstream in context.upstreams for tool in upstream.model_tools if tool not in deferred)
    stubs = (_stub(tool, tool.name) for tool in deferred) if context.kind == "names" else ()
    return [*(_whole(context, tool) for tool in tools), *stubs]


def _whole(context: ListContext, tool: Tool) -> JsonObject:
    """Return a prefixed definition, marked so that the client does not defer what we chose not to.

    Without search we choose nothing and the client defers by itself, so only the operator's choice is marked.
    """
    if context.kind in WITH_SEARCH or is_exempt(context.visible.servers[tool.server], tool):
        return {**tool.exposed, "_meta": {**object_at(tool.exposed, "_meta"), ALWAYS_LOAD: True}}
    return tool.exposed


def _stub(tool: Tool, name: str) -> JsonObject:
    stub = {"name": name, "inputSchema": {"type": "object", "properties": {}}}
    annotations = object_at(tool.definition, "annotations")
    if tool.read_only:
        annotations = {**annotations, "readOnlyHint": True}
    return {**stub, "annotations": annotations} if annotations else stub


def _bare_names(visible: UserCatalog) -> Iterator[JsonObject]:
    """Yield stubs under the unprefixed names that Apps' views call. Some hosts refuse an unlisted name."""
    for name, tools in visible.app_tools.items():
        listable = len(name) <= 64 and SAFE_NAME.fullmatch(name)
        # A name with another server's prefix leads there as soon as that server lists such a tool.
        is_foreign = (behind := visible.server_behind(name)) and behind.server != tools[0].server
        if listable and len(tools) == 1 and not is_foreign and not visible.tool(name):
            yield {**_stub(tools[0], name), "_meta": {"ui": {"visibility": ["app"]}}}


def _for_legacy_clients(tool: JsonObject) -> JsonObject:
    """Drop an output schema that is not an object's: before 2026-07-28 it fails the whole list."""
    if tool.get("outputSchema", {"type": "object"}).get("type") == "object":
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def _prompts(context: ListContext) -> list[JsonObject]:
    return [
        prompt if context.route.server else {**prompt, "name": upstream.prompt_names[prompt["name"]]}
        for upstream in context.upstreams
        for prompt in upstream.listing.prompts
    ]


def _resources(kind: listing.ListKind, context: ListContext) -> list[JsonObject]:
    return [
        entry if context.route.server else {**entry, kind.key: uris.expose(upstream.prefix, entry[kind.key])}
        for upstream in context.upstreams
        for entry in getattr(upstream.listing, kind.field)
    ]


def _without_bound_domain(entry: JsonObject) -> JsonObject:
    is_bound = apps.has_bound_domain(entry.get("_meta"))
    return {**entry, "_meta": apps.without_domain(entry["_meta"])} if is_bound else entry


class ListCache:
    """Serializes each list once for a `UserCatalog`, which lasts no longer than its configuration."""

    def __init__(
        self, current: CurrentConfig, gateway_tools: Callable[[ListContext], Iterable[JsonObject]]
    ) -> None:
        self._current, self._gateway_tools = current, gateway_tools
        self._serialized = WeakKeyDictionary[UserCatalog, dict[tuple[str, ListVariant], bytes]]()
        self._instructions = WeakKeyDictionary[UserCatalog, dict[ListVariant, str]]()

    def instructions(self, visible: UserCatalog, variant: ListVariant) -> str:
        known = self._instructions.setdefault(visible, {})
        if variant not in known:
            known[variant] = instructions.for_route(ListContext(visible, variant, self._current.config)).text
        return known[variant]

    def entries(self, method: str, visible: UserCatalog, variant: ListVariant) -> list[JsonObject]:
        """Build a list, sorted. A gateway tool takes the place of an App's stub of the same name."""
        context, kind = ListContext(visible, variant, self._current.config), LISTS[method]
        if method == "tools/list":
            entries = [*_tools(context), *self._gateway_tools(context)]
        else:
            entries = _prompts(context) if method == "prompts/list" else _resources(kind, context)
        by_key = {entry[kind.key]: entry for entry in entries}
        return [_without_bound_domain(by_key[name]) for name in sorted(by_key)]

    def result(self, method: str, visible: UserCatalog, variant: ListVariant) -> jsonrpc.Result:
        return {LISTS[method].member: Raw(self._serialize(method, visible, variant))}

    def fingerprint(self, kind: str, visible: UserCatalog, variant: ListVariant) -> int:
        """Return a number that changes whenever a list of this kind does."""
        return hash(tuple(self._serialize(each.method, visible, variant) for each in listing.LISTS[kind]))

    def _serialize(self, method: str, visible: UserCatalog, variant: ListVariant) -> bytes:
        known = self._serialized.setdefault(visible, {})
        if (method, variant) not in known:
            known[method, variant] = jsonrpc.encode(self.entries(method, visible, variant))
        return known[method, variant]
