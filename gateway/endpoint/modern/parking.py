"""Parks a call whose legacy server sends an input request, which a modern client takes only as a result.

The call goes on upstream while its client gets `input_required`, and the client's retry resumes it.
"""

import asyncio
import itertools
import secrets
from collections.abc import Callable

from mcp_types.jsonrpc import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
)

from adapters.client.caller import InputRequest
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, RequestId, Result
from gateway.config.current import CurrentConfig
from gateway.endpoint.call import Call, Client
from gateway.endpoint.modern.request_state import RequestState
from gateway.endpoint.response import ResponseWriter
from gateway.endpoint.results import for_modern
from gateway.infra.shares import Tally, has_used_share

_STATUS = {
    METHOD_NOT_FOUND: 404,
    HEADER_MISMATCH: 400,
    MISSING_REQUIRED_CLIENT_CAPABILITY: 400,
    UNSUPPORTED_PROTOCOL_VERSION: 400,
}

Reply = Callable[[RequestId], tuple[bytes, int]]
"""A function that makes the response body and HTTP status, once the id of the request to answer is known."""


class ParkingLot:
    """Holds parked calls by handle. A handle is random, expires, and works once and only for its user."""

    def __init__(self, current: CurrentConfig, tally: Tally) -> None:
        self._current, self._tally = current, tally
        self._parked: dict[tuple[str, str], tuple[ParkableCall, asyncio.TimerHandle]] = {}

    def park(self, call: "ParkableCall") -> str:
        limits = self._current.config.limits
        if len(self._parked) >= limits.max_parked_calls:
            text = f"{limits.max_parked_calls} calls are waiting for answers (limits.maxParkedCalls)."
            raise RpcError(INTERNAL_ERROR, text)
        held, is_team = self._tally.of(call.user.id), self._current.config.auth.enabled
        if is_team and has_used_share(held, self._tally.total, limits.max_parked_calls):
            text = f"{held} of this person's calls wait for answers, a full share of limits.maxParkedCalls."
            raise RpcError(INTERNAL_ERROR, text)
        self._tally.add(call.user.id)
        handle, seconds = secrets.token_urlsafe(16), limits.question_timeout / 1000
        expiry = asyncio.get_running_loop().call_later(seconds, self._expire, call.user.id, handle)
        self._parked[call.user.id, handle] = call, expiry
        return handle

    def take(self, user: str, handle: str) -> "ParkableCall | None":
        call, expiry = self._parked.pop((user, handle), (None, None))
        if expiry:
            expiry.cancel()
            self._tally.remove(user)
        return call

    def _expire(self, user: str, handle: str) -> None:
        if call := self.take(user, handle):
            call.task.cancel()


class ParkableCall(Call):
    _keys = itertools.count(1)

    def __init__(
        self,
        client: Client,
        response: ResponseWriter,
        log_level: str | None,
        state: RequestState,
        lot: ParkingLot,
    ) -> None:
        super().__init__(state.incoming.user, client, state.message, response, log_level)
        self.state, self._lot, self._parked = state, lot, False
        self._reply: Reply | None = None
        self._pending: dict[str, tuple[JsonObject, asyncio.Future[JsonObject]]] = {}

    def notify(self, method: str, params: JsonObject) -> None:
        if method != mcp.ELICITATION_COMPLETE:  # this era has no such notification
            super().notify(method, params)

    async def ask(self, input_request: InputRequest) -> JsonObject:
        key = f"q{next(self._keys)}"
        answer: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self._pending[key] = _embedded(input_request.method, input_request.params), answer
        try:
            if not self._parked:
                self._park()
            return await answer
        finally:
            self._pending.pop(key, None)

    def _park(self) -> None:
        if self.response.closed:
            raise RpcError(INTERNAL_ERROR, "The client is no longer listening.")
        requests = {key: request for key, (request, answer) in self._pending.items() if not answer.done()}
        asked = input_required(requests, self.state.sign("parked", self._lot.park(self)))
        reply = result_reply(str(self.state.message.method), asked)
        self._parked = True
        self.response.finish(*reply(self.request_id))

    def fail(self, error: RpcError) -> None:
        self.conclude(_error_reply(error))

    def conclude(self, reply: Reply) -> None:
        """Answer the request that is waiting, or else the retry that is yet to come."""
        if self._parked:
            self._reply = reply
        else:
            self.response.finish(*reply(self.request_id))

    def resume(self, responses: JsonObject) -> None:
        """Resume with the retry that `answer_on` has attached. What is still unanswered is asked again."""
        self._parked = False
        waiting = [(key, answer) for key, (_, answer) in self._pending.items() if not answer.done()]
        for key, answer in waiting:
            if isinstance(responses.get(key), dict):
                answer.set_result(responses[key])
        if self._reply:
            self.conclude(self._reply)
        elif unanswered := [answer for _, answer in waiting if not answer.done()]:
            try:
                self._park()
            except RpcError as error:
                for answer in unanswered:
                    answer.set_exception(error)


def _embedded(method: str, params: JsonObject) -> JsonObject:
    kept = {key: value for key, value in params.items() if key not in ("elicitationId", "task")}
    return {"method": method, "params": kept}


def _error_reply(error: RpcError) -> Reply:
    code = INVALID_PARAMS if error.code == mcp.LEGACY_RESOURCE_NOT_FOUND else error.code
    body, status = {**error.to_json(), "code": code}, _STATUS.get(code, 200)
    return lambda request_id: (jsonrpc.error_reply(request_id, body), status)


def result_reply(method: str, result: Result) -> Reply:
    return lambda request_id: (jsonrpc.reply(request_id, for_modern(method, result)), 200)


def input_required(requests: JsonObject, state: str | None = None) -> Result:
    result = {"resultType": "input_required", "inputRequests": requests}
    return jsonrpc.as_result({**result, "requestState": state} if state else result)


def url_elicitations(error: RpcError, call: Call, responses: JsonObject) -> Result:
    """Reword the legacy error "a URL elicitation is required", which the modern era forbids."""
    asked = mcp.elicitations_in(error.data)
    declined = any(jsonrpc.object_at(response).get("action") != "accept" for response in responses.values())
    unable = any(mcp.missing_capability(call.capabilities, mcp.ELICITATION, params) for params in asked)
    if declined or unable or not asked:
        raise RpcError(INTERNAL_ERROR, mcp.with_links(error.message, error.data))
    requests = {f"url{n}": _embedded(mcp.ELICITATION, params) for n, params in enumerate(asked, 1)}
    return input_required(requests)
