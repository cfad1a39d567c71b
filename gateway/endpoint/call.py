"""A client's request under way, through which an upstream reaches that client."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from mcp_types.jsonrpc import INTERNAL_ERROR
from msgspec import Struct

from adapters.client.caller import InputRequest
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity import User
from gateway.endpoint.messages import Message
from gateway.endpoint.response import Responder

logger = logging.getLogger(__name__)


class Client(Struct, frozen=True):
    """What a client says about itself. None of it is verified."""

    id: str
    name: str
    capabilities: Mapping[str, Any]
    revision: str = ""
    """The revision of a legacy client, if it is known."""

    @property
    def shows_apps(self) -> bool:
        return mcp.APPS_EXTENSION in jsonrpc.object_at(self.capabilities, "extensions")


def client_name(info: object) -> str:
    name = jsonrpc.object_at(info).get("name")
    return name[:64] if isinstance(name, str) else ""


class Call(ABC):
    """The `Caller` of one request. Each era sends input requests to the client in its own way."""

    task: asyncio.Task[None]
    interruption = RpcError(INTERNAL_ERROR, "The gateway shut down before the call ended. It may have run.")
    """The error that the client gets if the task is cancelled."""

    def __init__(
        self, user: User, client: Client, message: Message, response: Responder, log_level: str | None
    ) -> None:
        self.user, self.client_id, self.capabilities = user, client.id, client.capabilities
        self.answer_on(message, response, log_level)

    def answer_on(self, message: Message, response: Responder, log_level: str | None) -> None:
        """Send the call's notifications and its answer to this request from now on."""
        assert message.id is not None
        self.request_id, self.response, self.log_level = message.id, response, log_level
        self._progress_token = message.meta.get("progressToken")

    @property
    def wants_progress(self) -> bool:
        return self._progress_token is not None

    def notify(self, method: str, params: JsonObject) -> None:
        """Pass a notification on. A client that is far behind misses it, rather than hold up the server."""
        if method == mcp.PROGRESS:
            if not self.wants_progress:
                return
            params = {**params, "progressToken": self._progress_token}
        if method != mcp.LOG or mcp.is_logged(params.get("level"), self.log_level):
            self.response.emit(jsonrpc.notification(method, params))

    @abstractmethod
    def fail(self, error: RpcError) -> None:
        """Answer the call with an error."""

    @abstractmethod
    async def ask(self, input_request: InputRequest) -> JsonObject: ...


def as_rpc_error(error: Exception) -> RpcError:
    """Return the error to send to the client. An unexpected exception is logged, and its text withheld."""
    if isinstance(error, RpcError):
        return error
    logger.error("A request failed inside the gateway", exc_info=error)
    return RpcError(INTERNAL_ERROR, "The gateway failed; its log has the details.")
