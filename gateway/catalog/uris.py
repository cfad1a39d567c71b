"""Puts a server's prefix into its resource URIs, and takes it out again."""

from adapters.protocol.jsonrpc import JsonObject, object_at

_OURS, _APP = "toolbooth://", "ui://"
_FLAT_VIEW_KEY = "ui/resourceUri"  # deprecated, but the official examples still send it


def expose(prefix: str, uri: str) -> str:
    """Put the server's prefix into a URI. `ui://` is kept, since hosts know an App's view by it."""
    return f"{_APP}{prefix}/{uri.removeprefix(_APP)}" if uri.startswith(_APP) else f"{_OURS}{prefix}/{uri}"


def split(uri: str) -> tuple[str, str] | None:
    """Return the prefix and the original URI, or None if `uri` is not of the exposed form."""
    for scheme, kept in ((_OURS, ""), (_APP, _APP)):
        if uri.startswith(scheme):
            prefix, slash, rest = uri.removeprefix(scheme).partition("/")
            return (prefix, kept + rest) if slash else None
    return None


def view_uri(meta: JsonObject) -> str | None:
    """Return the URI of the App view that a tool's or a result's `_meta` names."""
    uri = object_at(meta, "ui").get("resourceUri") or meta.get(_FLAT_VIEW_KEY)
    return uri if isinstance(uri, str) else None


def with_exposed_view(prefix: str, meta: JsonObject) -> JsonObject:
    exposed = dict(meta)
    if isinstance(uri := object_at(meta, "ui").get("resourceUri"), str):
        exposed["ui"] = {**meta["ui"], "resourceUri": expose(prefix, uri)}
    if isinstance(uri := meta.get(_FLAT_VIEW_KEY), str):
        exposed[_FLAT_VIEW_KEY] = expose(prefix, uri)
    return exposed
