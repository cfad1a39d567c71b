"""Answering somebody who has yet to connect a server: a link, in the best form that their client takes."""

import secrets
from collections.abc import Awaitable, Callable

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from gateway.pipeline.request import CallError, Request
from gateway.upstream.credentials import Broker, ConnectPrompt
from gateway.upstream.pool import AuthRequired

ACCEPTED_WAIT_SECONDS = 45.0
"""Accepting means only that the page was opened. Clients give up on a call after a minute."""

_QUESTION = "toolbooth-connect"


class UrlElicitationRequired(RpcError):
    """A URL elicitation, as the legacy era words it."""

    def __init__(self, server: str, text: str, question: JsonObject) -> None:
        self.server, self.elicitation_id = server, secrets.token_urlsafe(12)
        data = {"elicitations": [{**question, "elicitationId": self.elicitation_id}]}
        super().__init__(mcp.LEGACY_URL_ELICITATION_REQUIRED, text, data)


async def with_connect_prompt(
    broker: Broker, request: Request, attempt: Callable[[], Awaitable[Result]]
) -> Result:
    """Make the attempt, and once more if the person turns out to have connected meanwhile."""
    answer = _take_answer(request)
    rows = broker.accounts.rows
    try:
        return await attempt()
    except AuthRequired as error:
        server = error.server
    seconds = ACCEPTED_WAIT_SECONDS if answer == "accept" else 0
    if requirements := broker.requirements(server):
        key = requirements.key(request.user.id)
        if await broker.accounts.renewed(key, rows.get(key), seconds):
            try:
                return await attempt()
            except AuthRequired:
                pass
    return _prompt(request, server, broker.connect_prompt(server, request.user), may_ask=answer is None)


def can_open_links(request: Request) -> bool:
    return not mcp.missing_capability(request.caller.capabilities, mcp.ELICITATION, {"mode": "url"})


def _take_answer(request: Request) -> str | None:
    """What the person said to our question, which is nothing that the server should see."""
    answers = jsonrpc.object_at(request.params, "inputResponses")
    if _QUESTION not in answers:
        return None
    del request.params["inputResponses"]
    return str(jsonrpc.object_at(answers, _QUESTION).get("action"))


def _prompt(request: Request, server: str, connect_prompt: ConnectPrompt, *, may_ask: bool) -> Result:
    question = {
        "mode": "url",
        "url": connect_prompt.url,
        "message": f"Connect {server}: {connect_prompt.url}",
    }
    # In the middle of a server's own round trips, a question of ours would lose the answers to its own.
    is_free = request.params.keys().isdisjoint(mcp.ROUND_TRIP_KEYS)
    if (
        not (connect_prompt.url and may_ask and can_open_links(request) and is_free)
        or request.method == "completion/complete"
    ):
        raise CallError("unconnected", connect_prompt.text)
    if request.variant.modern:
        asked = {_QUESTION: {"method": mcp.ELICITATION, "params": question}}
        return jsonrpc.as_result({"resultType": "input_required", "inputRequests": asked})
    raise UrlElicitationRequired(server, connect_prompt.text, question)
