"""The client on whose behalf a request is made, and what a server can ask of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from adapters.protocol.jsonrpc import JsonObject


@dataclass(frozen=True, slots=True)
class InputRequest:
    """A server's request for elicitation, sampling or roots."""

    method: str
    params: JsonObject
    report_progress: Callable[[JsonObject], None] = lambda params: None


class Principal(Protocol):
    """An authenticated user. An in-process server is handed the whole object."""

    @property
    def id(self) -> str: ...


class Caller(Protocol):
    """The client behind a request. An upstream's notifications and input requests reach it through this."""

    @property
    def user(self) -> Principal: ...

    @property
    def client_id(self) -> str:
        """An id that tells this client from the user's other clients."""

    @property
    def capabilities(self) -> Mapping[str, Any]: ...

    @property
    def log_level(self) -> str | None: ...

    @property
    def wants_progress(self) -> bool: ...

    def notify(self, method: str, params: JsonObject) -> None: ...

    async def ask(self, input_request: InputRequest) -> JsonObject:
        """Return the client's answer, or raise `RpcError`."""
