"""A legacy client as an upstream reaches it: over the stream of a call, or else of its session."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.client.caller import InputRequest
from adapters.protocol import jsonrpc
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity import User
from gateway.endpoint.call import Call, Client
from gateway.endpoint.legacy.input_requests import PendingInputRequests
from gateway.endpoint.messages import Message
from gateway.endpoint.response import Responder, ResponseWriter

_CANCELLED = RpcError(INTERNAL_ERROR, "The request was cancelled. It may have run.")


class LegacyCall(Call):
    def __init__(
        self,
        user: User,
        client: Client,
        message: Message,
        response: Responder,
        log_level: str,
        pending: PendingInputRequests,
    ) -> None:
        super().__init__(user, client, message, response, log_level)
        self._pending, self.revision = pending, client.revision

    def fail(self, error: RpcError) -> None:
        self.response.finish(jsonrpc.error_reply(self.request_id, error.to_json()))

    def cancel(self) -> None:
        """End the call at its client's wish. It gets no answer, unless the response has to be JSON."""
        if self.response.accepted.events:
            self.response.finish_unanswered()
        else:
            self.fail(_CANCELLED)
        self.task.cancel()

    async def ask(self, input_request: InputRequest) -> JsonObject:
        return await self._pending.ask(self.user.id, self.client_id, self.response, input_request)


@dataclass(frozen=True)
class OutsideAnyCall:
    """A session as a `Caller`, reached over its GET stream."""

    user: User
    client_id: str
    capabilities: Mapping[str, Any]
    response: ResponseWriter
    pending: PendingInputRequests
    log_level = None
    wants_progress = False

    def notify(self, method: str, params: JsonObject) -> None:
        self.response.emit(jsonrpc.notification(method, params))

    async def ask(self, input_request: InputRequest) -> JsonObject:
        return await self.pending.ask(self.user.id, self.client_id, self.response, input_request)
