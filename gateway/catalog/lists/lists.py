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
from gateway.catalog.names import SAFE_NAME
from gateway.catalog.server_catalog import Offer, Tool
from gateway.catalog.user_catalog import View
from gateway.config import Config, ToolSearchConfig
from gateway.config.current import Live


@dataclass(frozen=True, slots=True)
class Audience:
    route: Route
    shows_apps: bool
    modern: bool


def own_tools(route: Route, settings: ToolSearchConfig) -> tuple[str, ...]:
    """Which of the gateway's own tools a route has."""
    if route.kind == "default" and settings.enabled:
        return gateway_tools.SEARCH, gateway_tools.CALL_READ, gateway_tools.CALL
    return (gateway_tools.SEARCH,) if route.kind == "names" and settings.enabled else ()


def list_tools(view: View, audience: Audience, config: Config) -> list[JsonObject]:
    route, apps, settings = audience.route, audience.shows_apps, config.tool_search
    tools = [t for t in view.tools.values() if route.covers(t.server) and (t.for_model or apps)]
    if route.server:
        listed = [tool.definition for tool in tools]
    else:
        searchable = bool(own_tools(route, settings))
        deferred = deferred_tools(view, settings, shows_apps=apps) if searchable else []
        left_out = set(deferred)
        listed = [tool.exposed for tool in tools if tool not in left_out]
        length = settings.max_description_length
        if searchable:
            listed.append(gateway_tools.search_tool(view.offers.values(), length, shows_apps=apps))
            if route.kind == "names":
                listed += (_stub(tool, tool.name) for tool in deferred)
            else:
                listed += gateway_tools.call_tools(deferred, length, shows_apps=apps)
        if any(config.result_budget(server) for server in view.offers):
            listed.append(gateway_tools.read_result_tool(shows_apps=apps))
        if apps:
            listed += _bare_names(view, taken={tool["name"] for tool in listed})
    if not own_tools(route, settings):
        locked = (offer for offer in _offers(view, route) if offer.listing.locked)
        listed += (gateway_tools.connect_tool(offer, prefixed=not route.server) for offer in locked)
    fitted = listed if audience.modern else map(_for_legacy_clients, listed)
    return sorted(fitted, key=lambda tool: tool["name"])


def _stub(tool: Tool, name: str) -> JsonObject:
    stub = {"name": name, "inputSchema": {"type": "object", "properties": {}}}
    annotations = object_at(tool.definition, "annotations")
    if tool.read_only:
        annotations = {**annotations, "readOnlyHint": True}
    return {**stub, "annotations": annotations} if annotations else stub


def _bare_names(view: View, taken: set[str]) -> Iterator[JsonObject]:
    """Views call tools by their original names, and some hosts refuse a name that is not listed."""
    for name, tools in view.app_tools.items():
        listable = len(name) <= 64 and SAFE_NAME.fullmatch(name)
        if listable and len(tools) == 1 and name not in taken and not view.tool(name):
            yield {**_stub(tools[0], name), "_meta": {"ui": {"visibility": ["app"]}}}


def _for_legacy_clients(tool: JsonObject) -> JsonObject:
    """Before 2026-07-28 an output schema had to be an object's, and any other fails the whole list."""
    if tool.get("outputSchema", {"type": "object"}).get("type") == "object":
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def _offers(view: View, route: Route) -> list[Offer]:
    return [offer for offer in view.offers.values() if route.covers(offer.server)]


def list_prompts(view: View, audience: Audience, config: Config) -> list[JsonObject]:
    prompts = [
        prompt if audience.route.server else {**prompt, "name": offer.prompt_names[prompt["name"]]}
        for offer in _offers(view, audience.route)
        for prompt in offer.listing.prompts
    ]
    return sorted(prompts, key=lambda prompt: prompt["name"])


def list_resources(view: View, audience: Audience, config: Config) -> list[JsonObject]:
    return _addressed(view, audience.route, "uri", lambda offer: offer.listing.resources)


def list_templates(view: View, audience: Audience, config: Config) -> list[JsonObject]:
    return _addressed(view, audience.route, "uriTemplate", lambda offer: offer.listing.templates)


def _addressed(
    view: View, route: Route, key: str, of: Callable[[Offer], list[JsonObject]]
) -> list[JsonObject]:
    entries = [
        entry if route.server else {**entry, key: uris.expose(offer.prefix, entry[key])}
        for offer in _offers(view, route)
        for entry in of(offer)
    ]
    return sorted(entries, key=lambda entry: entry[key])


def instructions(view: View, route: Route, settings: ToolSearchConfig) -> str:
    """A deferred server's instructions come with its search results, so that nobody pays for them before."""
    if route.server:
        return "".join(offer.listing.instructions for offer in _offers(view, route))
    parts = []
    searchable = bool(own_tools(route, settings))
    instructed = [offer for offer in view.offers.values() if offer.listing.instructions]
    up_front = [offer for offer in instructed if not searchable or is_exempt(offer, settings)]
    if searchable:
        parts.append(f"Tools of these servers: {', '.join(view.by_prefix) or 'none yet'}.")
        call = "by its name" if route.kind == "names" else "with call_read_tool or call_tool"
        parts.append(
            f"Most are listed by name only. Get a tool's definition with search_tools, then call it {call}."
        )
    if later := [offer.prefix for offer in instructed if offer not in up_front]:
        parts.append(f"search_tools with only `server` also gives the instructions of: {', '.join(later)}.")
    parts += (f"\n## {offer.prefix}\n{offer.listing.instructions}" for offer in up_front)
    return "\n".join(parts).strip()


@dataclass(frozen=True)
class _List:
    kind: str
    """What a change notification calls it."""
    member: str
    build: Callable[[View, Audience, Config], list[JsonObject]]


LISTS = {
    "tools/list": _List("tools", "tools", list_tools),
    "prompts/list": _List("prompts", "prompts", list_prompts),
    "resources/list": _List("resources", "resources", list_resources),
    "resources/templates/list": _List("resources", "resourceTemplates", list_templates),
}


class Menus:
    """Serializes each list once. A view lasts no longer than the configuration that it was made under."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._serialized: WeakKeyDictionary[View, dict[tuple[str, Audience], bytes]] = WeakKeyDictionary()

    def result(self, method: str, view: View, audience: Audience) -> jsonrpc.Result:
        return {LISTS[method].member: Raw(self._serialize(method, view, audience))}

    def fingerprint(self, kind: str, view: View, audience: Audience) -> int:
        """Differs whenever a list of this kind does."""
        return hash(tuple(self._serialize(m, view, audience) for m in LISTS if LISTS[m].kind == kind))

    def _serialize(self, method: str, view: View, audience: Audience) -> bytes:
        known = self._serialized.setdefault(view, {})
        if (method, audience) not in known:
            entries = LISTS[method].build(view, audience, self._live.config)
            known[method, audience] = jsonrpc.encode(entries)
        return known[method, audience]
