"""Putting questions to a legacy client, whose answers come back as requests of their own."""

import asyncio
import secrets

from mcp_types.jsonrpc import INTERNAL_ERROR, MISSING_REQUIRED_CLIENT_CAPABILITY

from adapters.client.caller import Caller, Question
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.config.current import Live
from gateway.endpoint.messages import Message
from gateway.endpoint.response import Exchange

MAX_QUESTIONS_AT_ONCE = 100


class Questions:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._open: dict[tuple[str, str, str], tuple[Question, asyncio.Future[Message]]] = {}

    async def ask(self, user: str, client_id: str, exchange: Exchange, question: Question) -> JsonObject:
        question_id, params = secrets.token_urlsafe(12), dict(question.params)
        if "progressToken" in object_at(params, "_meta"):
            params["_meta"] = {**params["_meta"], "progressToken": question_id}
        if question.method == mcp.ELICITATION and params.get("mode") == "url":
            params.setdefault("elicitationId", question_id)
        if not exchange.emit(jsonrpc.request(question_id, question.method, params)):
            raise RpcError(INTERNAL_ERROR, "The client is no longer listening.")
        answered: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._open[user, client_id, question_id] = question, answered
        try:
            answer = await asyncio.wait_for(answered, self._live.config.limits.question_timeout / 1000)
        except TimeoutError:
            raise RpcError(INTERNAL_ERROR, "The question was not answered in time.") from None
        finally:
            del self._open[user, client_id, question_id]
            if answered.cancelled():
                exchange.emit(jsonrpc.notification(mcp.CANCELLED, {"requestId": question_id}))
        if "error" in answer.body:
            raise RpcError.from_json(answer.body["error"])
        return object_at(answer.body, "result")

    def answered(self, user: str, client_id: str, message: Message) -> None:
        """An answer from anybody but the one who was asked finds no question."""
        if (found := self._open.get((user, client_id, str(message.id)))) and not found[1].done():
            found[1].set_result(message)

    def progressed(self, user: str, client_id: str, params: JsonObject) -> None:
        if found := self._open.get((user, client_id, str(params.get("progressToken")))):
            found[0].report_progress(params)


async def round_trip(result: Result, caller: Caller) -> JsonObject:
    """Ask what a modern server's `input_required` result asks. Returns the params to retry with."""
    asked = object_at(jsonrpc.member(result, "inputRequests"))
    if len(asked) > MAX_QUESTIONS_AT_ONCE:
        raise RpcError(
            INTERNAL_ERROR, f"The server asked more than {MAX_QUESTIONS_AT_ONCE} questions at once."
        )
    questions = {
        k: Question(str(object_at(q).get("method")), object_at(q, "params")) for k, q in asked.items()
    }
    for question in questions.values():
        if missing := mcp.missing_capability(caller.capabilities, question.method, question.params):
            text = f"The server needs {question.method:.100}, which this client does not support."
            raise RpcError(MISSING_REQUIRED_CLIENT_CAPABILITY, text, {"requiredCapabilities": missing})
    retry: JsonObject = {}
    if questions:
        retry["inputResponses"] = {key: await caller.ask(question) for key, question in questions.items()}
    if (state := jsonrpc.member(result, "requestState")) is not None:
        retry["requestState"] = state
    return retry
