"""The errors of a request to an upstream, classed by what it is safe to do next."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

FailureKind = Literal[
    "command_not_found",
    "command_failed",
    "bad_cwd",
    "sandbox_refused",
    "fetch_failed",
    "exited",
    "timeout",
    "credentials_refused",
    "tls_certificate",
    "tls_handshake",
    "proxy_unreachable",
    "host_not_found",
    "unreachable",
    "wrong_transport",
    "connection_broke",
    "server_error",
    "bad_answer",
    "bad_document",
    "other",
]
"""The cause of an `UpstreamError`, for code that picks advice by it."""

SERVER_IS_AWAY = (502, 503, 504)
"""The statuses that a proxy gives for a server that is silent."""

_LONGEST_PAUSE_SECONDS = 300.0
_SESSION_IS_GONE = re.compile(
    r"(unknown|invalid|no valid|no such|expired|missing) (mcp.)?session"
    r"|session.{0,60}(not found|expired|invalid|unknown|not exist|terminated)"
    r"|not (been |yet )?initiali[sz]ed",
    re.IGNORECASE,
)


def says_session_is_gone(text: str) -> bool:
    """Whether a server's words are among the usual ones for a session that it does not know."""
    return _SESSION_IS_GONE.search(text[:500]) is not None


@dataclass(frozen=True)
class HttpRefusal:
    """What an HTTP response with a failing status said."""

    status: int
    reason: str = ""
    """The server's words, on one line. They are not cut, and can quote a secret from the configuration."""
    retry_after: float | None = None
    """The seconds that it asked us to wait."""
    has_challenge: bool = False
    in_session: bool = False
    """Whether the request had a session header."""

    @property
    def is_temporary(self) -> bool:
        """Whether the server is busy or away, which says nothing about the request."""
        return self.retry_after is not None or self.status in (408, 429, *SERVER_IS_AWAY)

    def explain(self, text: str) -> str:
        return f'{text}; it said "{self.reason}"' if self.reason else text


class RpcError(Exception):
    """A JSON-RPC error, on its way from an upstream or to a client."""

    refusal: HttpRefusal | None = None

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data

    @classmethod
    def from_json(cls, error: object) -> Self:
        fields = error if isinstance(error, dict) else {"message": error}
        code = fields.get("code")
        return cls(code if type(code) is int else -32603, str(fields.get("message")), fields.get("data"))

    def to_json(self) -> dict[str, Any]:
        error = {"code": self.code, "message": self.message}
        return error if self.data is None else {**error, "data": self.data}


class HeaderMismatch(RpcError):
    """A modern HTTP server rejected the request for its headers, before running it."""


class UpstreamError(Exception):
    """No answer came. The request may have run, so it must not be sent again.

    The text is a clause about the server, such as "it exited with status 1".
    """

    refusal: HttpRefusal | None = None

    def __init__(self, text: str, kind: FailureKind = "other") -> None:
        super().__init__(text)
        self.kind: FailureKind = kind

    @property
    def pause(self) -> float:
        """The seconds for which the gateway's own retries heed the server's Retry-After."""
        return min(self.refusal.retry_after or 0, _LONGEST_PAUSE_SECONDS) if self.refusal else 0

    @classmethod
    def like(cls, error: "UpstreamError") -> Self:
        """Make an error of this class with the text and fields of `error`."""
        made = cls(str(error), error.kind)
        made.refusal = error.refusal
        return made


class NotDelivered(UpstreamError):
    """The server certainly did not run the request, so it can go out on a new connection."""


class TimedOut(UpstreamError):
    """The server took longer than its timeout."""


class NotRun(UpstreamError):
    """The server certainly did not run the request, and a new connection would not help."""


class Unauthorized(NotRun):
    """The server wants credentials that only a person can give."""


RequestError = RpcError | UpstreamError
"""Whatever a request to an upstream can raise."""


def is_busy(error: RequestError) -> bool:
    return error.refusal is not None and error.refusal.is_temporary


def is_sign_of_life(error: RequestError) -> bool:
    """Whether the server itself has answered, however oddly, and wants no credentials."""
    if isinstance(error, RpcError) or error.kind == "bad_answer":
        return True
    if error.refusal is None or isinstance(error, Unauthorized):
        return False
    return error.refusal.status not in SERVER_IS_AWAY
