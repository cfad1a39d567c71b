"""The values that pass between the phases of a call."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.client.caller import Caller
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.audit import Outcome
from gateway.access.identity import User
from gateway.catalog.lists.lists import ListVariant
from gateway.catalog.server_catalog import ServerCatalog, Tool


@dataclass(slots=True)
class Request:
    user: User
    client_name: str
    variant: ListVariant
    caller: Caller
    method: str
    params: JsonObject
    param_headers: Mapping[str, str] | None = None
    """The `Mcp-Param-*` headers, in the era that has them."""


@dataclass(slots=True)
class Destination:
    server: str
    params: JsonObject
    """Under the server's own names."""
    upstream: ServerCatalog | None
    """None if the user may not see the server at all."""
    exposes_uris: bool
    """Whether the client knows this server's URIs by their exposed form."""
    tool: Tool | None = None
    name: str | None = None
    """The server's own name for the tool or prompt."""
    asked_as: str = ""
    """The name or URI that the client used."""
    via: str | None = None
    """The gateway tool that the call came through."""
    by_bare_name: bool = False


class CallError(Exception):
    """The gateway answers in the server's place.

    Of a tool call, the model gets a result that it can read and act on, unless `code` makes it a
    protocol error. Other methods have only protocol errors.
    """

    def __init__(self, outcome: Outcome, text: str, code: int | None = None, data: object = None) -> None:
        super().__init__(text)
        self.outcome: Outcome = outcome
        self.code, self.data = code, data

    @property
    def rpc_code(self) -> int:
        return self.code or INTERNAL_ERROR
