"""The errors of a request to an upstream, classed by what it is safe to do next."""

from typing import Any, Literal, Self

FailureKind = Literal[
    "command_not_found",
    "command_failed",
    "bad_cwd",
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
    "other",
]
"""The cause of an `UpstreamError`, for code that picks advice by it."""


class RpcError(Exception):
    """A JSON-RPC error, on its way from an upstream or to a client."""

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

    def __init__(self, text: str, kind: FailureKind = "other") -> None:
        super().__init__(text)
        self.kind: FailureKind = kind

    @classmethod
    def like(cls, error: "UpstreamError") -> Self:
        """Make an error of this class with the text and kind of `error`."""
        return cls(str(error), error.kind)


class NotDelivered(UpstreamError):
    """The server certainly did not run the request, so it can go out on a new connection."""


class TimedOut(UpstreamError):
    """The server took longer than its timeout."""


class WrongTransport(UpstreamError):
    """The address answers, but not in this transport."""


class NotRun(UpstreamError):
    """The server certainly did not run the request, and a new connection would not help."""


class Unauthorized(NotRun):
    """The server wants credentials that only a person can give."""


def refused_credentials(status: int) -> NotRun:
    text = f"it refused the gateway's credentials (HTTP {status}); check its url and headers"
    return NotRun(text, "credentials_refused")
