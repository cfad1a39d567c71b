"""The step in which the operator's outside services can refuse or change a call, or its result."""

import logging
from collections import defaultdict
from collections.abc import Awaitable
from functools import partial
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from gateway.access.policy import matches, tool_patterns
from gateway.catalog.schemas.arguments import BadArguments, as_object, from_long_text
from gateway.catalog.tools import Tool
from gateway.config.current import CurrentConfig
from gateway.config.webhooks import Hook
from gateway.infra.outage import Outage
from gateway.infra.web.webhooks import WebhookFailed, Webhooks
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.results import needs_input
from gateway.pipeline.steps.tool_rules import hold_to_rules

logger = logging.getLogger(__name__)

Event = Literal["call", "result"]

_LONGEST_REASON = 1_000
_OUTPUT = ("content", "structuredContent")
_EFFECT: dict[Event, str] = {"call": "{} did not run", "result": "{} has run, but its result is withheld"}


class Verdict(Struct, forbid_unknown_fields=True):
    """A hook's answer. One with an unknown field is a failure, since it may have been meant to refuse."""

    decision: Literal["allow", "refuse"] = "allow"
    reason: str | None = None
    arguments: dict[str, Raw] | None = None
    result: Result | None = None


class Hooks:
    def __init__(self, current: CurrentConfig, webhooks: Webhooks) -> None:
        self._current, self._webhooks = current, webhooks
        self._outages = defaultdict[int, Outage](partial(Outage, logger, "A hook answers again."))

    def consult(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        if (configured := self._current.config.hooks) and (tool := call.to.tool):
            hooks = {
                number: hook
                for number, hook in enumerate(configured, start=1)
                if matches(tool.original, tool_patterns(hook.tools, tool.server))
            }
            if hooks:
                return self._with_hooks(hooks, tool, call, call_next)
        return call_next(call)

    async def _with_hooks(
        self, hooks: dict[int, Hook], tool: Tool, call: ToolCall, call_next: Next
    ) -> Result:
        try:
            call.arguments = as_object(call.arguments)
        except BadArguments as error:
            raise CallError("invalid", f"Bad arguments for {tool.name}: {error}.") from None
        for number, hook in hooks.items():
            if (
                "call" in hook.on
                and (changed := (await self._ask(number, hook, tool, call)).arguments) is not None
            ):
                call.arguments = await from_long_text(jsonrpc.encode(changed).decode(errors="replace"))
                hold_to_rules(call)
        result = await call_next(call)
        for number, hook in hooks.items():
            if "result" not in hook.on:
                continue
            if needs_input(result):  # no hook sees a server's question, so it must carry no result
                result = {key: value for key, value in result.items() if key not in _OUTPUT}
            else:
                result = (await self._ask(number, hook, tool, call, result)).result or result
        return result

    async def _ask(
        self, number: int, hook: Hook, tool: Tool, call: ToolCall, result: Result | None = None
    ) -> Verdict:
        """Return the verdict of a hook that lets the call go on. Otherwise raise `CallError`."""
        event: Event = "call" if result is None else "result"
        effect, limit = _EFFECT[event].format(tool.name), self._current.config.limits.max_request_bytes
        is_too_large = len(body := _message(event, tool, call, result)) > limit
        try:
            if is_too_large:
                raise WebhookFailed(f"the message for it is over {limit:,} bytes (limits.maxRequestBytes)")
            verdict = _verdict_in(await self._webhooks.post(hook, body, limit), event)
        except WebhookFailed as failure:
            self._outages[number].failed("Hook %d failed: %s.", number, failure)
            call.record.note(f"hook {number} failed: {failure}")
            # A caller could pad its arguments to get past the hook.
            if hook.on_failure == "allow" and not (is_too_large and event == "call"):
                return Verdict()
            raise CallError(
                "unavailable", f"{effect}, because a check by this gateway failed: {failure}."
            ) from None
        self._outages[number].succeeded()
        if verdict.decision == "refuse":
            call.record.note(f"hook {number} refused the {event}")
            reason = f" Its reason: {verdict.reason[:_LONGEST_REASON]}" if verdict.reason else ""
            raise CallError("refused", f"{effect}, because a check by this gateway refused it.{reason}")
        if verdict.arguments is not None or verdict.result is not None:
            call.record.note(f"hook {number} changed the {event}")
        return verdict


def _message(event: Event, tool: Tool, call: ToolCall, result: Result | None) -> bytes:
    user = call.request.user
    who = {"user": user.id, "groups": sorted(user.groups), "client": call.record.client}
    what = {"server": tool.server, "tool": tool.original, "arguments": call.arguments}
    return jsonrpc.encode({"event": event, **who, **what, **({} if result is None else {"result": result})})


def _verdict_in(answer: bytes, event: Event) -> Verdict:
    members = jsonrpc.members_of(answer) or {}
    if jsonrpc.short_text(members, "decision") == "refuse":  # whatever else is wrong with the answer
        return Verdict("refuse", jsonrpc.short_text(members, "reason"))
    try:
        verdict = msgspec.json.decode(answer, type=Verdict) if answer.strip() else Verdict()
    except jsonrpc.MALFORMED:
        raise WebhookFailed('its answer is not like {"decision": "allow"}') from None
    if (verdict.result if event == "call" else verdict.arguments) is not None:
        raise WebhookFailed(f"its answer changes what cannot be changed for a {event}")
    if verdict.result is not None and not jsonrpc.starts_with(verdict.result.get("content", Raw()), b"["):
        raise WebhookFailed('the result in its answer has no list of "content"')
    return verdict
