"""The values that pass through the steps of a call."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from adapters.client.caller import Caller
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.access.audit import AuditRecord, Outcome
from gateway.access.identity import User
from gateway.catalog.lists.routes import ListVariant
from gateway.catalog.schemas.arguments import as_object, unwrap
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool
from gateway.catalog.user_catalog import UserCatalog


class Request(Struct):
    """What a client asked for, in neither era's wording."""

    user: User
    client_name: str
    variant: ListVariant
    caller: Caller
    """The way back to the client, for progress, logs and a server's input requests."""
    method: str
    params: JsonObject
    headers: Mapping[str, str] | None = None
    """The HTTP headers, if the client is one whose `Mcp-Param-*` headers repeat arguments."""
    answers: Mapping[str, str] = {}
    """The person's action on each `Prompt` that an earlier try of this request got, by topic."""


class Destination(Struct):
    """The server that a call goes to."""

    server: str
    params: JsonObject
    """The request's params, under the server's own names."""
    upstream: ServerCatalog | None
    """The server's catalogue, or None if the user may not see the server at all."""
    exposes_uris: bool
    """Whether the client knows this server's URIs by their exposed form."""
    tool: Tool | None = None
    """The tool, or None for a prompt or a resource."""
    by_bare_name: bool = False
    """Whether an App's view called the tool by its unprefixed name."""


@dataclass(slots=True)
class ToolCall:
    """One call on its way through the steps. A request for a prompt or a resource is one without a tool."""

    request: Request
    record: AuditRecord
    parent: "ToolCall | None" = None
    """The call of the script that made this one."""
    on_update: Callable[[JsonObject], None] | None = None
    """The callback for updates, if the call subscribes to a resource."""
    unsubscribe: Callable[[], None] = field(init=False)

    # Set by `parse`
    name: str = field(init=False)
    """The name or URI that the client asked for."""
    arguments: object = field(init=False)
    """The arguments as they were given, and after `validate_arguments` as they are sent."""
    via: str | None = field(init=False)
    """The gateway tool, such as `call_tool`, that the call came through."""

    # Set by `shares.by_name`
    has_share: bool = field(init=False)
    """Whether the call is counted in its server's share already."""

    # Set by `resolve`
    visible: UserCatalog = field(init=False)
    to: Destination = field(init=False)

    # Set by `forward`
    was_sent: bool = False

    @classmethod
    def of(cls, request: Request, parent: "ToolCall | None" = None) -> "ToolCall":
        record = AuditRecord("call", request.method, parent_id=parent.record.call_id if parent else None)
        return cls(request, record.by(request.user, request.client_name), parent)

    def given_arguments(self) -> JsonObject:
        """Return the arguments as an object, without `call_tool`'s envelope. Raises `BadArguments`."""
        return unwrap(object_at(self.arguments)) if self.via else as_object(self.arguments)


Next = Callable[[ToolCall], Awaitable[Result]]
Step = Callable[[ToolCall, Next], Awaitable[Result]]


class CallError(Exception):
    """The gateway refuses or fails a call in the server's place.

    A tool call gets a result that the model can read and act on, with `data` as its `_meta`, unless `code`
    makes it a protocol error. Other methods have only protocol errors. `reason` is for the audit trail, so
    unlike `text` it quotes no arguments, results or stderr.
    """

    def __init__(
        self,
        outcome: Outcome,
        text: str,
        code: int | None = None,
        data: object = None,
        *,
        reason: str | None = None,
    ) -> None:
        super().__init__(text)
        self.outcome: Outcome = outcome
        self.code, self.data, self.reason = code, data, reason
