"""Reading a request within limits."""

import asyncio
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request

MAX_BODY_BYTES = 32_768
_BODY_SECONDS = 10.0


class PageError(Exception):
    """The text is ours alone, and never quotes a request."""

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
    """A query or a form. An empty parameter is an absent one, and none may be repeated (RFC 6749)."""
    try:
        pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=50)
    except ValueError:
        raise PageError("The parameters are not form-encoded UTF-8.") from None
    if len(found := dict(pairs)) < len(pairs):
        raise PageError("A parameter appears more than once.")
    return found
