"""The step that keeps a call from running until a person has approved it."""

from collections.abc import Awaitable
from contextlib import suppress

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import HeaderMismatch, RpcError
from adapters.protocol.jsonrpc import Result
from gateway.access.approvals import ApprovalDesk, Wanted
from gateway.access.approvals.decisions import waits_for, why_impossible
from gateway.access.approvals.desk import MAX_WAITING_PER_USER, Claim
from gateway.catalog.schemas.arguments import BadArguments, as_object
from gateway.catalog.tools import Tool
from gateway.config.current import CurrentConfig
from gateway.pipeline.ask import Prompt, ask
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.results import needs_input
from gateway.store import StoreError
from gateway.store.approvals import Approval
from gateway.upstream.pool import AuthRequired

MAX_ARGUMENT_BYTES = 256 << 10
DECISION_WAIT_SECONDS = 3.0
"""How long a call waits after "accept". Some clients accept unseen, and their user still needs the link."""

_TOPIC = "toolbooth-approval"


def require_approval(
    current: CurrentConfig, desk: ApprovalDesk, call: ToolCall, call_next: Next
) -> Awaitable[Result]:
    if not ((tool := call.to.tool) and tool.rules and (needs := tool.rules.approvals)):
        return call_next(call)
    if any(needs) and not current.config.auth.enabled:
        text = f"{tool.name} needs another person's approval, and without sign-in there is nobody else."
        raise CallError("refused", f'{text} The operator can switch "auth" on, or make its approval "self".')
    if reason := why_impossible(call.request.user, needs):
        call.record.note(reason)
        raise CallError(
            "refused", f"{tool.name} did not run: {reason}. The operator can name a group instead."
        )
    user, client = call.request.user.id, "".join(filter(str.isprintable, (call.record.client or "")[:100]))
    name = tool.original.replace("\0", "\\0")  # PostgreSQL cannot store that character
    wanted = Wanted(user, client, tool.server, name, needs, _final_arguments(call, tool))
    return _once_approved(desk, wanted, tool, call, call_next)


def _final_arguments(call: ToolCall, tool: Tool) -> bytes:
    """Decode the arguments whole, so that the server gets the very values that the approver saw."""
    try:
        if len(text := jsonrpc.encode(as_object(call.arguments))) > MAX_ARGUMENT_BYTES:
            raise BadArguments(
                f"they are over {MAX_ARGUMENT_BYTES:,} bytes, too much for an approver to read"
            )
        call.arguments = jsonrpc.decode_strictly(text)
        return jsonrpc.encode_sorted(call.arguments)
    except (BadArguments, *jsonrpc.MALFORMED) as error:
        raise CallError("invalid", f"Bad arguments for {tool.name}: {error}.") from None


async def _once_approved(
    desk: ApprovalDesk, wanted: Wanted, tool: Tool, call: ToolCall, call_next: Next
) -> Result:
    try:
        approval = await _claimed(desk, wanted, tool, call)
    except StoreError:
        text = f"{tool.name} needs approval, and the gateway's database does not answer. Nothing ran."
        raise CallError("unavailable", text, reason=text) from None
    call.record.note(f"request {approval.id}, approved by {', '.join(approval.deciders)}")
    call.was_sent = False
    try:
        result = await call_next(call)
    except Exception as error:
        if not call.was_sent or _says_it_did_not_run(error):
            with suppress(StoreError):
                await desk.give_back(approval)
        raise
    if needs_input(result):  # the answer to the server's question is still the same call
        with suppress(StoreError):
            await desk.give_back(approval, desk.binding(wanted, [jsonrpc.member(result, "requestState")]))
    return result


def _says_it_did_not_run(error: Exception) -> bool:
    wants_a_page = isinstance(error, RpcError) and error.code == mcp.LEGACY_URL_ELICITATION_REQUIRED
    return wants_a_page or isinstance(error, AuthRequired | HeaderMismatch)


async def _claimed(desk: ApprovalDesk, wanted: Wanted, tool: Tool, call: ToolCall) -> Approval:
    """Return the approval that this call has used up, or raise what the caller is to be told."""
    params = call.request.params
    continuation = None if params.keys().isdisjoint(mcp.ROUND_TRIP_KEYS) else [params.get("requestState")]
    claim = await desk.claim(wanted, continuation)
    if claim.approval and claim.approval.state == "waiting" and call.request.answers.get(_TOPIC) == "accept":
        latest = await desk.decision_on(claim.approval, DECISION_WAIT_SECONDS)
        if latest and latest.state == "used":
            raise CallError("refused", f"{tool.name} was approved, and another try of this call has run it.")
        claim = await desk.claim(wanted, continuation)
    if claim.approval and claim.approval.state == "used":
        return claim.approval
    raise _refusal(desk, claim, tool, call)


def _refusal(desk: ApprovalDesk, claim: Claim, tool: Tool, call: ToolCall) -> CallError:
    if (approval := claim.approval) is None:
        text = f"{MAX_WAITING_PER_USER} of your calls wait for approval already. Nothing ran."
        return CallError("limited", f"{text} Try again once some are decided.", reason=text)
    if approval.state == "denied":
        call.record.note(f"request {approval.id}, denied by {approval.deciders[0]}")
        reason = f" Their reason: {approval.reason}" if approval.reason else ""
        return CallError(
            "refused", f"{approval.deciders[0]} denied this call of {tool.name}. Do not retry it.{reason}"
        )
    call.record.note(f"request {approval.id}, waiting for approval")
    url, approvers = desk.page(approval), waits_for(approval) if any(approval.needs) else None
    text = (
        f"{tool.name} did not run: it needs approval from {approvers or 'the user'}. "
        f"Give the user this link: {url}\n"
        "Once it is approved, repeat the call with exactly the same arguments."
    )
    if claim.has_run_before:
        text += " Mind that an identical call was approved before, and has run."
    message = f"{tool.name} needs approval from {approvers or 'you'}: {url}"
    return ask(call.request, "refused", Prompt(_TOPIC, approval.id, url, message, text))
