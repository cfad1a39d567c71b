"""The step that answers somebody who has yet to link an account."""

from contextlib import suppress

from adapters.protocol.jsonrpc import Result
from gateway.pipeline.ask import ACCEPTED_WAIT_SECONDS, CONNECT_TOPIC, Prompt, ask
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.upstream.credentials import Broker
from gateway.upstream.pool import AuthRequired


async def prompt_to_connect(broker: Broker, call: ToolCall, call_next: Next) -> Result:
    """Turn `AuthRequired` into the connect link, unless the person turns out to have connected meanwhile."""
    request, known = call.request, broker.accounts.rows
    try:
        return await call_next(call)
    except AuthRequired as error:
        server = error.server
    if requirements := broker.requirements(server):
        key = requirements.key(request.user.id)
        seconds = ACCEPTED_WAIT_SECONDS if request.answers.get(CONNECT_TOPIC) == "accept" else 0
        if await broker.accounts.renewed(key, known.get(key), seconds):
            with suppress(AuthRequired):
                return await call_next(call)
    link = broker.connect_prompt(server, request.user)
    if link.url is None:
        raise CallError("unconnected", link.text)
    prompt = Prompt(CONNECT_TOPIC, server, link.url, f"Connect {server}: {link.url}", link.text)
    raise ask(request, "unconnected", prompt)
