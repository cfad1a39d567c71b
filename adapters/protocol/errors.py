"""The ways in which a request can fail, told apart by what it is safe to do next."""

from typing import Any, Self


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
    """A modern HTTP server turned the request away for its headers, before running it."""


class UpstreamError(Exception):
    """No answer came. The request may have run, so it must not be sent again.

    The text is a clause about the server, such as "it exited with status 1".
    """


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
    return NotRun(f"it refused the gateway's credentials (HTTP {status}); check its url and headers")
