"""The forms in which a list can have an entry. Each entry is written once in a form, for everybody."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.turns import Work
from gateway.catalog import apps, uris
from gateway.catalog.listing import ListKind
from gateway.catalog.lists.deferral import ALWAYS_LOAD
from gateway.catalog.lists.routes import ListVariant
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import ROWS_PER_STEP, Tool
from gateway.upstream.names import SAFE_NAME

Written = tuple[str, bytes]
"""An entry's name or URI, and its JSON."""

Form = Callable[[Tool], Written | None]
"""Writes a tool, or returns None if it cannot be listed in this form."""

Shape = Literal["own", "prefixed", "marked", "stub", "bare"]


def written(entry: JsonObject, key: str) -> Written:
    if apps.has_bound_domain(entry.get("_meta")):
        entry = {**entry, "_meta": apps.without_domain(entry["_meta"])}
    # The encoder's buffer can be half as large again as its text, and this is kept.
    return entry[key], bytes(memoryview(jsonrpc.encode(entry)))


def form(shape: Shape, variant: ListVariant) -> Form:
    """Return the one function for this form, by which a table knows its column."""
    return _form(shape, variant.shows_apps and shape not in ("own", "bare"), variant.modern)


@cache
def _form(shape: Shape, model_only: bool, modern: bool) -> Form:
    return partial(_write, _SHAPES[shape], model_only, modern)


def _write(
    shape: Callable[[Tool], JsonObject | None], model_only: bool, modern: bool, tool: Tool
) -> Written | None:
    if (entry := shape(tool)) is None:
        return None
    entry = apps.for_model_only(entry) if model_only else entry
    return written(entry if modern else _for_legacy_clients(entry), "name")


def _marked(tool: Tool) -> JsonObject:
    exposed = tool.exposed
    return {**exposed, "_meta": {**object_at(exposed, "_meta"), ALWAYS_LOAD: True}}


def _stub(tool: Tool) -> JsonObject:
    stub = {"name": tool.name, "inputSchema": {"type": "object", "properties": {}}}
    annotations = object_at(tool.definition, "annotations")
    if tool.read_only:
        annotations = {**annotations, "readOnlyHint": True}
    return {**stub, "annotations": annotations} if annotations else stub


def _bare(tool: Tool) -> JsonObject | None:
    """Return a stub under the unprefixed name that a view calls. Some hosts refuse an unlisted name."""
    if len(tool.original) > 64 or not SAFE_NAME.fullmatch(tool.original):
        return None
    return {**_stub(tool), "name": tool.original, "_meta": {"ui": {"visibility": ["app"]}}}


_SHAPES: dict[Shape, Callable[[Tool], JsonObject | None]] = {
    "own": lambda tool: tool.definition,
    "prefixed": lambda tool: tool.exposed,
    "marked": _marked,
    "stub": _stub,
    "bare": _bare,
}


def _for_legacy_clients(tool: JsonObject) -> JsonObject:
    """Drop an output schema that is not an object's: before 2026-07-28 it fails the whole list."""
    if tool.get("outputSchema", {"type": "object"}).get("type") == "object":
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def offers_written(upstream: ServerCatalog, kind: ListKind, prefixed: bool) -> Work[list[Written]]:
    """Return a server's prompts, resources or templates."""
    entries = getattr(upstream.listing, kind.field)
    done = upstream.offers.listed.setdefault((kind.field, prefixed), [])
    while len(done) < len(entries):
        for entry in entries[len(done) : len(done) + ROWS_PER_STEP]:
            done.append(written(_exposed(upstream, kind, entry) if prefixed else entry, kind.key))
        yield
    return done


def _exposed(upstream: ServerCatalog, kind: ListKind, entry: JsonObject) -> JsonObject:
    own = entry[kind.key]
    name = upstream.prompt_names[own] if kind.field == "prompts" else uris.expose(upstream.prefix, own)
    return {**entry, kind.key: name}
