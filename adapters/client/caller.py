"""On whose behalf a request is made, and whose a message is when the server does not say."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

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
    """The client behind a request, as far as an upstream can reach it."""

    @property
    def user(self) -> Principal: ...

    @property
    def client_id(self) -> str:
        """Tells one of the user's clients from another."""

    @property
    def capabilities(self) -> Mapping[str, Any]: ...

    @property
    def log_level(self) -> str | None: ...

    @property
    def wants_progress(self) -> bool: ...

    def notify(self, method: str, params: JsonObject) -> None: ...

    async def ask(self, input_request: InputRequest) -> JsonObject:
        """Return the client's answer, or raise `RpcError`."""


class CallUnderWay(Protocol):
    @property
    def caller(self) -> Caller | None: ...

    @property
    def input_requests(self) -> Collection[object]:
        """Those that its client is being asked."""


C = TypeVar("C", bound=CallUnderWay)


def possible_causes(calls: Sequence[C], users: Collection[str]) -> list[C]:
    """The calls that an unlabelled question or log line can belong to; none unless all are one client's.

    `users` are all who have used the connection: a server can speak of a call long after its end.
    """
    callers = [call for call in calls if call.caller]
    # A call that is waiting for an answer is hardly the one that speaks now.
    candidates = [call for call in callers if not call.input_requests] or callers
    clients = {call.caller.client_id for call in candidates if call.caller}
    return candidates if len(users) == len(clients) == 1 else []
