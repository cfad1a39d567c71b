"""What each route lists. A list depends on the view and the audience, and on nothing that happened before."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog import uris
from gateway.catalog.lists import gateway_tools
from gateway.catalog.lists.deferral import deferred_tools, is_exempt
from gateway.catalog.lists.routes import Route
from gateway.catalog.server_catalog import ServerCatalog, Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config, ToolSearchConfig
from gateway.config.current import CurrentConfig
from gateway.upstream.names import SAFE_NAME


@dataclass(frozen=True, slots=True)
class ListVariant:
    route: Route
    shows_apps: bool
    modern: bool


def own_tools(route: Route, settings: ToolSearchConfig) -> tuple[str, ...]:
    """Which of the gateway's own tools a route has."""
    if route.kind == "default" and settings.enabled:
        return gateway_tools.SEARCH, gateway_tools.CALL_READ, gateway_tools.CALL
    return (gateway_tools.SEARCH,) if route.kind == "names" and settings.enabled else ()


def list_tools(visible: UserCatalog, variant: ListVariant, config: Config) -> list[JsonObject]:
    route, apps, settings = variant.route, variant.shows_apps, config.tool_search
    tools = [t for t in visible.tools.values() if route.covers(t.server) and (t.for_model or apps)]
    if route.server:
        listed = [tool.definition for tool in tools]
    else:
        searchable = bool(own_tools(route, settings))
        deferred = deferred_tools(visible, settings, shows_apps=apps) if searchable else []
        left_out = set(deferred)
        listed = [tool.exposed for tool in tools if tool not in left_out]
        length = settings.max_description_length
        if searchable:
            listed.append(gateway_tools.search_tool(visible.servers.values(), length, shows_apps=apps))
            if route.kind == "names":
                listed += (_stub(tool, tool.name) for tool in deferred)
            else:
                listed += gateway_tools.call_tools(deferred, length, shows_apps=apps)
        if any(config.result_budget(server) for server in visible.servers):
            listed.append(gateway_tools.read_result_tool(shows_apps=apps))
        if apps:
            listed += _bare_names(visible, taken={tool["name"] for tool in listed})
    if not own_tools(route, settings):
        needs_auth = (upstream for upstream in _upstreams(visible, route) if upstream.listing.needs_auth)
        listed += (gateway_tools.connect_tool(upstream, prefixed=not route.server) for upstream in needs_auth)
    fitted = listed if variant.modern else map(_for_legacy_clients, listed)
    return sorted(fitted, key=lambda tool: tool["name"])


def _stub(tool: Tool, name: str) -> JsonObject:
    stub = {"name": name, "inputSchema": {"type": "object", "properties": {}}}
    annotations = object_at(tool.definition, "annotations")
    if tool.read_only:
        annotations = {**annotations, "readOnlyHint": True}
    return {**stub, "annotations": annotations} if annotations else stub


def _bare_names(visible: UserCatalog, taken: set[str]) -> Iterator[JsonObject]:
    """Views call tools by their original names, and some hosts refuse a name that is not listed."""
    for name, tools in visible.app_tools.items():
        listable = len(name) <= 64 and SAFE_NAME.fullmatch(name)
        if listable and len(tools) == 1 and name not in taken and not visible.tool(name):
            yield {**_stub(tools[0], name), "_meta": {"ui": {"visibility": ["app"]}}}


def _for_legacy_clients(tool: JsonObject) -> JsonObject:
    """Before 2026-07-28 an output schema had to be an object's, and any other fails the whole list."""
    if tool.get("outputSchema", {"type": "object"}).get("type") == "object":
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def _upstreams(visible: UserCatalog, route: Route) -> list[ServerCatalog]:
    return [upstream for upstream in visible.servers.values() if route.covers(upstream.server)]


def list_prompts(visible: UserCatalog, variant: ListVariant, config: Config) -> list[JsonObject]:
    prompts = [
        prompt if variant.route.server else {**prompt, "name": upstream.prompt_names[prompt["name"]]}
        for upstream in _upstreams(visible, variant.route)
        for prompt in upstream.listing.prompts
    ]
    return sorted(prompts, key=lambda prompt: prompt["name"])


def list_resources(visible: UserCatalog, variant: ListVariant, config: Config) -> list[JsonObject]:
    return _addressed(visible, variant.route, "uri", lambda upstream: upstream.listing.resources)


def list_templates(visible: UserCatalog, variant: ListVariant, config: Config) -> list[JsonObject]:
    return _addressed(visible, variant.route, "uriTemplate", lambda upstream: upstream.listing.templates)


def _addressed(
    visible: UserCatalog, route: Route, key: str, of: Callable[[ServerCatalog], list[JsonObject]]
) -> list[JsonObject]:
    entries = [
        entry if route.server else {**entry, key: uris.expose(upstream.prefix, entry[key])}
        for upstream in _upstreams(visible, route)
        for entry in of(upstream)
    ]
    return sorted(entries, key=lambda entry: entry[key])


def instructions(visible: UserCatalog, route: Route, settings: ToolSearchConfig) -> str:
    """A deferred server's instructions come with its search results, so that nobody pays for them before."""
    if route.server:
        return "".join(upstream.listing.instructions for upstream in _upstreams(visible, route))
    parts = []
    searchable = bool(own_tools(route, settings))
    instructed = [upstream for upstream in visible.servers.values() if upstream.listing.instructions]
    up_front = [upstream for upstream in instructed if not searchable or is_exempt(upstream, settings)]
    if searchable:
        parts.append(f"Tools of these servers: {', '.join(visible.by_prefix) or 'none yet'}.")
        call = "by its name" if route.kind == "names" else "with call_read_tool or call_tool"
        parts.append(
            f"Most are listed by name only. Get a tool's definition with search_tools, then call it {call}."
        )
    if later := [upstream.prefix for upstream in instructed if upstream not in up_front]:
        parts.append(f"search_tools with only `server` also gives the instructions of: {', '.join(later)}.")
    parts += (f"\n## {upstream.prefix}\n{upstream.listing.instructions}" for upstream in up_front)
    return "\n".join(parts).strip()


@dataclass(frozen=True)
class _List:
    kind: str
    """What a change notification calls it."""
    member: str
    build: Callable[[UserCatalog, ListVariant, Config], list[JsonObject]]


LISTS = {
    "tools/list": _List("tools", "tools", list_tools),
    "prompts/list": _List("prompts", "prompts", list_prompts),
    "resources/list": _List("resources", "resources", list_resources),
    "resources/templates/list": _List("resources", "resourceTemplates", list_templates),
}


class ListCache:
    """Serializes each list once. A view lasts no longer than the configuration that it was made under."""

    def __init__(self, current: CurrentConfig) -> None:
        self._current = current
        self._serialized: WeakKeyDictionary[UserCatalog, dict[tuple[str, ListVariant], bytes]] = (
            WeakKeyDictionary()
        )

    def result(self, method: str, visible: UserCatalog, variant: ListVariant) -> jsonrpc.Result:
        return {LISTS[method].member: Raw(self._serialize(method, visible, variant))}

    def fingerprint(self, kind: str, visible: UserCatalog, variant: ListVariant) -> int:
        """Differs whenever a list of this kind does."""
        return hash(tuple(self._serialize(m, visible, variant) for m in LISTS if LISTS[m].kind == kind))

    def _serialize(self, method: str, visible: UserCatalog, variant: ListVariant) -> bytes:
        known = self._serialized.setdefault(visible, {})
        if (method, variant) not in known:
            entries = LISTS[method].build(visible, variant, self._current.config)
            known[method, variant] = jsonrpc.encode(entries)
        return known[method, variant]
