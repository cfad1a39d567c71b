"""Normalizes providers' non-standard token replies to the shape of RFC 6749."""

import json
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from adapters.protocol.jsonrpc import object_at

_FORM = "application/x-www-form-urlencoded"


def standard_reply(content_type: str, body: bytes) -> dict[str, Any] | None:
    """Parse a token reply into the standard shape. Returns None if the body is not a form or an object."""
    text = body.decode("utf-8-sig", "replace")
    try:
        reply = dict(parse_qsl(text)) if content_type.startswith(_FORM) else json.loads(text)  # GitHub
    except (ValueError, RecursionError):
        return None
    if not isinstance(reply, dict):
        return None
    # Slack nests the person's token. The top-level one is its bot's.
    if "access_token" in (own := object_at(reply, "authed_user")):
        reply = own
    if scope := reply.get("scope") or own.get("scope"):
        reply["scope"] = scope.replace(",", " ") if isinstance(scope, str) else scope
    return reply


class StandardReplies(httpx2.AsyncBaseTransport):
    def __init__(self, transport: httpx2.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await self._transport.handle_async_request(request)
        if request.headers.get("content-type") != _FORM:
            return response  # only the token and revocation endpoints are sent forms
        reply = standard_reply(response.headers.get("content-type", ""), await response.aread())
        if reply is None:
            return response
        kept = {k: response.headers[k] for k in ("retry-after", "location") if k in response.headers}
        return httpx2.Response(response.status_code, headers=kept, content=json.dumps(reply))
