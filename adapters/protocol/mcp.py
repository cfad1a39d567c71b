"""Facts of MCP that both sides of the gateway need, as plain data and functions."""

from collections.abc import Mapping
from typing import Any

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from adapters.protocol.jsonrpc import JsonObject, object_at

MODERN = LATEST_MODERN_VERSION
LEGACY = LATEST_HANDSHAKE_VERSION
LEGACY_REVISIONS = ("2024-10-07", *HANDSHAKE_PROTOCOL_VERSIONS)  # the TypeScript SDK still accepts the first

SESSION_HEADER = "mcp-session-id"
VERSION_HEADER = "mcp-protocol-version"

RESERVED_PREFIX = "io.modelcontextprotocol/"
VERSION_KEY = RESERVED_PREFIX + "protocolVersion"
CAPABILITIES_KEY = RESERVED_PREFIX + "clientCapabilities"
CLIENT_INFO_KEY = RESERVED_PREFIX + "clientInfo"
SERVER_INFO_KEY = RESERVED_PREFIX + "serverInfo"
LOG_LEVEL_KEY = RESERVED_PREFIX + "logLevel"
SUBSCRIPTION_KEY = RESERVED_PREFIX + "subscriptionId"
APPS_EXTENSION = RESERVED_PREFIX + "ui"
SHOWS_APPS = {APPS_EXTENSION: {"mimeTypes": ["text/html;profile=mcp-app"]}}

RETURNS_KEY = "toolbooth/returns"
"""In a tool's `_meta`, a schema of what it probably returns. Unlike `outputSchema`, no client enforces it."""

NEXT_PAGE_KEY = "toolbooth/nextPage"
"""In a result's `_meta` if another page follows: the arguments to change for it, as far as any are known."""

LEGACY_RESOURCE_NOT_FOUND = -32002
LEGACY_URL_ELICITATION_REQUIRED = -32042

ELICITATION, SAMPLING, ROOTS = INPUT_METHODS = ("elicitation/create", "sampling/createMessage", "roots/list")

ROUND_TRIP_KEYS = ("inputResponses", "requestState")

PROGRESS = "notifications/progress"
LOG = "notifications/message"
CANCELLED = "notifications/cancelled"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
RESOURCE_UPDATED = "notifications/resources/updated"
ROOTS_CHANGED = "notifications/roots/list_changed"
ELICITATION_COMPLETE = "notifications/elicitation/complete"
LIST_CHANGED = {kind: f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources")}

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def is_logged(level: object, threshold: str | None) -> bool:
    """Whether a client that asked for logs from `threshold` up gets one at `level`."""
    return threshold is not None and level in LOG_LEVELS[LOG_LEVELS.index(threshold) :]


def missing_capability(capabilities: Mapping[str, Any], method: str, params: JsonObject) -> JsonObject | None:
    """The capability that a client lacks for this input request, or None if it has declared it."""
    if method == ELICITATION:
        mode = "url" if params.get("mode") == "url" else "form"
        declared = capabilities.get("elicitation")
        # A bare `elicitation: {}` means forms only.
        able = isinstance(declared, dict) and mode in (declared or ("form",))
        return None if able else {"elicitation": {mode: {}}}
    if method == SAMPLING:
        if "tools" in params and "tools" not in object_at(capabilities, "sampling"):
            return {"sampling": {"tools": {}}}
        return None if "sampling" in capabilities else {"sampling": {}}
    return None if method == ROOTS and "roots" in capabilities else {method.partition("/")[0]: {}}


def elicitations_in(data: object) -> list[JsonObject]:
    """The requests in the data of the legacy error "a URL elicitation is required"."""
    listed = object_at(data).get("elicitations")
    return [object_at(params) for params in listed] if isinstance(listed, list) else []


def with_links(message: str, data: object) -> str:
    """That error as text, for a reader who cannot be asked."""
    return message + "".join(f" Open {params.get('url')} and try again." for params in elicitations_in(data))
