"""Issues and reads legacy session ids. An id is signed, so a session costs nothing until it has state."""

import secrets
from functools import lru_cache

from adapters.protocol import mcp
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.endpoint.call import Client, client_name
from gateway.endpoint.signing import Signer

_CACHED_IDS = 2_048
_LONGEST_ID = 2_048  # none of ours is as long
_FLAGS = {
    "e": ("elicitation",),
    "f": ("elicitation", "form"),
    "u": ("elicitation", "url"),
    "s": ("sampling",),
    "t": ("sampling", "tools"),
    "c": ("sampling", "context"),
    "r": ("roots",),
    "a": ("extensions", mcp.APPS_EXTENSION),
}

NO_SESSION = Client("", "", {})
"""The client of a request without a session id. It is served, but cannot be sent input requests."""


class SessionIds:
    def __init__(self, key: bytes) -> None:
        self._signer = Signer(key, "session")
        # Checking the signature costs a tenth of a call, and an id never expires.
        self._verify_cached = lru_cache(maxsize=_CACHED_IDS)(self._verify)

    def issue(self, user: str, revision: str, initialize: JsonObject) -> str:
        declared = object_at(initialize, "capabilities")
        flags = "".join(
            f for f, (*above, key) in _FLAGS.items() if isinstance(object_at(declared, *above).get(key), dict)
        )
        name = client_name(initialize.get("clientInfo"))
        return self._signer.sign([secrets.token_urlsafe(12), revision, flags, name], user)

    def read(self, session_id: str, user: str) -> Client | None:
        return self._verify_cached(session_id, user) if len(session_id) <= _LONGEST_ID else None

    def _verify(self, session_id: str, user: str) -> Client | None:
        if (value := self._signer.verify(session_id, user)) is None:
            return None
        random_id, revision, flags, name = value
        capabilities: JsonObject = {}
        for flag in flags:
            holder = capabilities
            for key in _FLAGS[flag]:
                holder = holder.setdefault(key, {})
        if "a" in flags:
            capabilities["extensions"] = mcp.SHOWS_APPS
        return Client(random_id, name, capabilities, revision)
