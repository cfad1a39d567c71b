"""Makes a modern server's round trips for a caller that has none: a legacy client, or a script."""

import asyncio
from collections.abc import Awaitable, Callable

from mcp_types.jsonrpc import INTERNAL_ERROR, MISSING_REQUIRED_CLIENT_CAPABILITY
from msgspec.structs import replace

from adapters.client.caller import Caller, InputRequest
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.pipeline.call import Request
from gateway.pipeline.results import needs_input

MAX_ROUNDS = 20
MAX_INPUT_REQUESTS = 100

_POLL_SECONDS = 0.1


async def with_round_trips(request: Request, answer: Callable[[Request], Awaitable[Result]]) -> Result:
    """Repeat a request with the client's answers until its result needs no more input."""
    params = {key: value for key, value in request.params.items() if key not in mcp.ROUND_TRIP_KEYS}
    request.params = params
    for round_number in range(1, MAX_ROUNDS + 1):
        result = await answer(request)
        if not needs_input(result):
            return result
        retry = await _round_trip(result, request.caller)
        if "inputResponses" not in retry:
            await asyncio.sleep(_POLL_SECONDS * round_number)  # the server only asks us to come back
        request = replace(request, params={**params, **retry})
    raise RpcError(INTERNAL_ERROR, f"The server still needed input after {MAX_ROUNDS} rounds.")


async def _round_trip(result: Result, caller: Caller) -> JsonObject:
    """Put the input requests of an `input_required` result to the client. Return the params for the retry."""
    asked = object_at(jsonrpc.member(result, "inputRequests"))
    if len(asked) > MAX_INPUT_REQUESTS:
        raise RpcError(INTERNAL_ERROR, f"The server asked more than {MAX_INPUT_REQUESTS} questions at once.")
    requests = {}
    for key, entry in asked.items():
        method, params = str(object_at(entry).get("method")), object_at(entry, "params")
        if missing := mcp.missing_capability(caller.capabilities, method, params):
            text = f"The server needs {method:.100}, which this client does not support."
            raise RpcError(MISSING_REQUIRED_CLIENT_CAPABILITY, text, {"requiredCapabilities": missing})
        requests[key] = InputRequest(method, params)
    answers = {key: await caller.ask(request) for key, request in requests.items()}
    retry: JsonObject = {"inputResponses": answers} if answers else {}
    if (state := jsonrpc.member(result, "requestState")) is not None:
        retry["requestState"] = state
    return retry
