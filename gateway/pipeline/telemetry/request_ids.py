"""An id for each HTTP request, which its log lines and its response carry."""

import itertools
import re
import secrets
from contextvars import ContextVar

from msgspec import Struct
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADER = b"x-request-id"
_SAFE_ID = re.compile(rb"[\w.:-]{1,64}")


class CurrentRequest(Struct):
    id: str | None = None
    traceparent: str | None = None


current_request: ContextVar[CurrentRequest | None] = ContextVar("current_request", default=None)


def with_request_ids(app: ASGIApp) -> ASGIApp:
    """Wrap `app` to give each request an id. A proxy's id is kept, so that the two logs can be joined."""
    prefix, numbers = secrets.token_hex(4).encode(), itertools.count(1)

    async def identified(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        given = headers.get(_HEADER)
        request_id = given if given and _SAFE_ID.fullmatch(given) else b"%b-%d" % (prefix, next(numbers))
        request = CurrentRequest(
            request_id.decode(), headers.get(b"traceparent", b"").decode("latin-1") or None
        )

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (_HEADER, request_id)]
            await send(message)

        token = current_request.set(request)
        try:
            await app(scope, receive, send_with_id)
        finally:
            request.id = request.traceparent = None  # longer-lived tasks may have inherited this object
            current_request.reset(token)

    return identified
