"""Changes to an MCP App's `_meta.ui` that a gateway between it and its host makes necessary."""

from adapters.protocol.jsonrpc import JsonObject, object_at

_BOUND_TO_URL = ".claudemcpcontent.com"


def for_model_only(definition: JsonObject) -> JsonObject:
    """Tell the host that no view may call this tool. It would let any view call all that we list."""
    ui = {**object_at(definition, "_meta", "ui"), "visibility": ["model"]}
    return {**definition, "_meta": {**object_at(definition, "_meta"), "ui": ui}}


def has_bound_domain(meta: object) -> bool:
    """Whether a view's domain is one that Claude derives from the server's URL, and so is wrong for ours."""
    domain = object_at(meta, "ui").get("domain")
    return isinstance(domain, str) and domain.lower().rstrip("./ ").endswith(_BOUND_TO_URL)


def without_domain(meta: JsonObject) -> JsonObject:
    return {**meta, "ui": {key: value for key, value in meta["ui"].items() if key != "domain"}}
