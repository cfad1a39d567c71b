"""Sends input requests to a legacy client, whose answers come back in POSTs of their own."""

import asyncio
import secrets

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.client.caller import InputRequest
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.config.current import CurrentConfig
from gateway.endpoint.messages import Message
from gateway.endpoint.response import Responder


class PendingInputRequests:
    def __init__(self, current: CurrentConfig) -> None:
        self._current = current
        self._open: dict[tuple[str, str, str], tuple[InputRequest, asyncio.Future[Message]]] = {}

    async def ask(
        self, user: str, client_id: str, response: Responder, input_request: InputRequest
    ) -> JsonObject:
        if not response.accepted.events:
            text = "The client cannot be asked, because its request does not accept text/event-stream."
            raise RpcError(INTERNAL_ERROR, text)
        request_id, params = secrets.token_urlsafe(12), dict(input_request.params)
        if "progressToken" in object_at(params, "_meta"):
            params["_meta"] = {**params["_meta"], "progressToken": request_id}
        if input_request.method == mcp.ELICITATION and params.get("mode") == "url":
            params.setdefault("elicitationId", request_id)
        if not response.emit(jsonrpc.request(request_id, input_request.method, params)):
            raise RpcError(INTERNAL_ERROR, "The client is no longer listening.")
        answered: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._open[user, client_id, request_id] = input_request, answered
        try:
            answer = await asyncio.wait_for(answered, self._current.config.limits.question_timeout / 1000)
        except TimeoutError:
            raise RpcError(INTERNAL_ERROR, "The question was not answered in time.") from None
        finally:
            del self._open[user, client_id, request_id]
            if answered.cancelled():
                response.emit(jsonrpc.notification(mcp.CANCELLED, {"requestId": request_id}))
        if answer.body.get("error") is not None:
            raise RpcError.from_json(answer.body["error"])
        return object_at(answer.body, "result")

    def answered(self, user: str, client_id: str, message: Message) -> None:
        """Deliver a client's answer. It is ignored unless it comes from the session that was asked."""
        if (found := self._open.get((user, client_id, str(message.id)))) and not found[1].done():
            found[1].set_result(message)

    def progressed(self, user: str, client_id: str, params: JsonObject) -> None:
        if found := self._open.get((user, client_id, str(params.get("progressToken")))):
            found[0].report_progress(params)
