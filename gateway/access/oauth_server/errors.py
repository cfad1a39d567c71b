"""How the authorization server refuses, and what it logs when it refuses a client."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from gateway.access.identity import tokens
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.requests import PageError

logger = logging.getLogger(__name__)

LOGGED_PER_MINUTE = 600
"""The most refusals of one kind of request that are logged, from all addresses together."""

_MAX_QUOTED = 300
_logged = RateLimiter()


class OAuthError(PageError):
    """An error with an RFC 6749 error code."""

    def __init__(self, code: str, text: str, status: int = 400) -> None:
        super().__init__(text, status)
        self.code = code


@contextmanager
def logging_refusal(request: str, client: str, redirect_to: str = "") -> Iterator[None]:
    """Log a refusal that the block raises, with what an admin needs to enter the client in `auth.clients`."""
    try:
        yield
    except PageError as refusal:
        to = f", redirecting to {_quoted(redirect_to)}" if redirect_to else ""
        if not _logged.try_acquire(request, LOGGED_PER_MINUTE):
            logger.warning(
                "Refused the %s request of the client %s%s: %s", request, _quoted(client), to, refusal
            )
        raise


def _quoted(value: str) -> str:
    """Quote what a client sent, so that it forges no line. People paste their key in place of a client ID."""
    text = tokens.ANY_OF_OURS.sub("***", ascii(value))
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}...(cut)"
