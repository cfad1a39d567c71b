"""Access tokens on the requests of a network transport."""

from collections import deque
from collections.abc import Callable, Collection
from typing import Protocol

import aiohttp

from adapters.protocol.errors import NotRun, Unauthorized, UpstreamError, says_session_is_gone
from adapters.protocol.masking import mask
from adapters.protocol.mcp import SESSION_HEADER
from adapters.transports.base import Inlet, Receiver
from adapters.transports.refusals import error_for, read_body, refusal_of


class Bearer(Protocol):
    """The source of one connection's tokens. Both methods may raise `UpstreamError`."""

    async def token(self) -> str | None: ...

    async def replacement(self, token: str | None, status: int, challenge: str, *, last: bool) -> str | None:
        """The token to try after a 401 or a 403, or None to let the refusal stand.

        `last` says that a replacement was refused already, so there will be no other try.
        """


class NoAccount:
    """The `Bearer` of somebody who has yet to connect an account. It lets no request out."""

    async def token(self) -> None:
        raise Unauthorized("it has not been connected")

    async def replacement(self, token: str | None, status: int, challenge: str, *, last: bool) -> None:
        return None


class Authorizer:
    """Adds the token to requests, and wraps the `Receiver` to mask the token in what comes back."""

    def __init__(
        self, bearer: Bearer, receiver: Receiver, wants_new_token: Callable[[aiohttp.ClientResponse], bool]
    ) -> None:
        self._bearer, self._receiver, self._wants_new_token = bearer, receiver, wants_new_token
        self._sent: deque[str] = deque(maxlen=3)  # a long call can outlast its token

    async def send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Send with the token. After a 401 or a 403, retry once with a new one: the request did not run."""
        token = await self._bearer.token()
        for last in (False, True):
            if token:
                request.headers["authorization"] = f"Bearer {token}"
                if token not in self._sent:
                    self._sent.append(token)
            response = await send(request)
            if response.status not in (401, 403) or not self._wants_new_token(response):
                break
            token = await self._replace(token, response, last=last)
        return response

    async def _replace(self, token: str | None, response: aiohttp.ClientResponse, *, last: bool) -> str:
        refusal = refusal_of(response, await read_body(response), self.masked)
        sent = response.request_info.headers  # a modern `ping` is the handshake's, and has no session
        needs_session = SESSION_HEADER in sent or sent.get("mcp-method") == "ping"
        if needs_session and not refusal.has_challenge and says_session_is_gone(refusal.reason):
            raise error_for(refusal)  # the token is not at fault, and giving it up could end the grant
        challenge = ", ".join(response.headers.getall("www-authenticate", ()))
        try:
            token = await self._bearer.replacement(token, response.status, challenge, last=last)
        except NotRun as cause:
            error = type(cause)(refusal.explain(str(cause)), cause.kind)
            error.refusal = refusal
            raise error from None
        if token is None:
            raise error_for(refusal)
        return token

    def inlet(self, related: int | None = None, tokens: Collection[str] = ()) -> Inlet:
        return self._receiver.inlet(related, self._sent)

    def masked(self, data: bytes) -> bytes:
        return self._receiver.masked(mask(data, self._sent))

    def ended(self, error: UpstreamError) -> None:
        self._receiver.ended(error)

    def expired(self, error: UpstreamError) -> None:
        self._receiver.expired(error)
