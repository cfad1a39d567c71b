"""Reads a request's body and parameters, within limits of size and time."""

import asyncio
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request

MAX_BODY_BYTES = 32_768
_BODY_SECONDS = 10.0


class PageError(Exception):
    """An error to show on a page, with its HTTP status. The message never quotes the request."""

    def __init__(self, text: str, status: int = 400) -> None:
        super().__init__(text)
        self.status = status


async def body_of(request: Request) -> bytes:
    body = b""
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BODY_BYTES:
                    raise PageError(f"The request is over {MAX_BODY_BYTES:,} bytes.", 413)
    except (TimeoutError, ClientDisconnect):
        raise PageError("The request did not arrive whole.", 408) from None
    return body


def parameters(encoded: bytes) -> dict[str, str]:
    """Parse a query or a form. Empty parameters count as absent, and repeats are refused (RFC 6749)."""
    try:
        pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=50)
    except ValueError:
        raise PageError("The parameters are not form-encoded UTF-8.") from None
    if len(found := dict(pairs)) < len(pairs):
        raise PageError("A parameter appears more than once.")
    return found
