import asyncio
import json

import pytest
from aiohttp import web

from gateway.config.webhooks import key_in
from tests.support.clients import text_of
from tests.support.oversight import calls_at, decide, page_in
from tests.support.scripted import text, tool

TOOLS = [tool("get", {"owner": {"type": "string"}, "note": {}}), tool("other"), tool("big")]


@pytest.fixture
async def up(upstream):
    return await upstream(era="modern", tools=TOOLS)


@pytest.fixture
def hooked(gateway, up, receiver):
    async def start(*hooks, rules=None, **settings):
        entry = up.entry(toolRules=rules, headers={"authorization": "Bearer upstreams-own-token"})
        hooks = [{"url": receiver.url, **hook} for hook in hooks]
        gw = await gateway({"s": entry}, team=True, hooks=hooks, **settings)
        gw.key("ann", ["dev"])
        return gw, await gw.client(user="ann")

    return start


async def test_a_hook_gets_a_signed_message_with_no_credential_about_its_own_tools(hooked, receiver):
    gw, ann = await hooked({"tools": ["s__g*"]})
    await ann.call("s__other")
    result = await ann.call("s__get", note=1.5)
    about = {"user": "ann", "groups": ["dev"], "client": "raw", "server": "s", "tool": "get"}
    call, answer = receiver.messages
    assert call == {"event": "call", **about, "arguments": {"note": 1.5}}
    assert (answer["event"], answer["result"]["content"]) == ("result", result["content"])
    assert receiver.is_signed_with(key_in((await gw.command("secret", "webhook"))[1].strip()))
    assert not any(secret in str(receiver.requests) for secret in (gw.key("ann"), "upstreams-own-token"))


async def test_hooks_change_a_call_in_turn_and_the_approver_sees_the_outcome(hooked, up, receiver):
    receiver.answer = lambda message: {"arguments": {"note": message["arguments"]["note"] + "!"}}
    hook = {"on": ["call"], "secret": "sixteen letters or more"}
    gw, ann = await hooked(
        hook, hook, rules={"*": {"approval": "self", "arguments": {"owner": {"const": "acme"}}}}
    )
    page = page_in(await ann.failure("s__get", note="hi"))
    approval = gw.gateway.store.approvals.get(page.rpartition("/")[2])
    assert await gw.gateway._desk.arguments_of(approval, "ann") == '{"note":"hi!!","owner":"acme"}'
    await decide(gw, "ann", page)
    await ann.value("s__get", note="hi")
    [ran] = await gw.audit(kind="call", outcome="ok")
    assert all(part in ran["detail"] for part in ("hook 2 changed the call", "approved by ann"))
    receiver.answer = lambda message: {"arguments": {"owner": "other"}}
    assert "owner has a fixed value" in await ann.failure("s__get")
    assert calls_at(up) == [{"owner": "acme", "note": "hi!!"}]
    assert receiver.is_signed_with(b"sixteen letters or more")


async def test_a_result_is_changed_before_it_is_cut_stored_or_given_to_a_script(hooked, receiver):
    receiver.answer = lambda message: {"result": text("clean " * 500)}
    gw, ann = await hooked({"on": ["result"]}, maxResultTokens=200, audit={"storeResults": True})
    assert "read_result" in text_of(await ann.call("s__big", size=5000))
    assert text_of(await ann.call("run_script", code='len(await call("s__big", {"size": 9}))')) == "3000"
    assert len(receiver.messages[0]["result"]["content"][0]["text"]) == 5000
    assert "xxx" not in str(await gw.audit())


@pytest.mark.parametrize(
    ("event", "says", "runs"), [("call", "did not run", 0), ("result", "has run, but", 1)]
)
async def test_a_refusal_says_whether_the_call_ran(hooked, up, receiver, event, says, runs):
    receiver.answer = lambda message: {"decision": "refuse", "reason": "It has a card number.", "id": 7}
    gw, ann = await hooked({"on": [event], "onFailure": "allow"})
    refusal = await ann.failure("s__get")
    assert (says in refusal, refusal.endswith("It has a card number."), len(calls_at(up))) == (
        True,
        True,
        runs,
    )
    assert (await gw.audit(outcome="refused"))[0]["detail"] == f"hook 1 refused the {event}"


@pytest.mark.parametrize(
    ("answer", "says", "tries"),
    [
        (lambda _: web.Response(status=503), "HTTP 503", 2),
        (lambda _: web.Response(status=302, headers={"location": "/elsewhere"}), "HTTP 302", 1),
        (lambda _: asyncio.Event().wait(), "within 0.5 s", 2),
        (lambda _: web.Response(text="<html>"), "is not like", 1),
        (lambda _: {"allow": False}, "is not like", 1),
        (lambda _: {"result": text("early")}, "cannot be changed for a call", 1),
        (lambda _: {"reason": "x" * 5000}, "over 4,000 bytes", 1),
    ],
)
async def test_a_hook_that_fails_refuses_or_allows_as_configured(
    hooked, up, receiver, caplog, answer, says, tries
):
    receiver.answer = answer
    hook = {"on": ["call"], "timeout": 500 if "within" in says else 10_000, "retries": 1}
    hooks = {**hook, "tools": ["s__get"]}, {**hook, "tools": ["s__other"], "onFailure": "allow"}
    _, ann = await hooked(*hooks, limits={"maxRequestBytes": 4000})
    refusal = await ann.failure("s__get")
    assert (says in refusal, calls_at(up), len(receiver.requests)) == (True, [], tries), refusal
    assert len({headers["webhook-id"] for headers, _ in receiver.requests}) == 1
    assert await ann.value("s__other")
    assert "message for it is over" in await ann.failure(
        "run_script", code='await call("s__other", {"x": "x" * 3950})'
    )
    assert "hush-hush" not in refusal + caplog.text


async def test_a_servers_question_takes_no_result_past_a_hook(gateway, upstream, receiver):
    question = {"resultType": "input_required", "requestState": "1"}
    result = {**question, **text("hush-hush"), "structuredContent": {"card": "hush-hush"}}
    up = await upstream(era="modern", tools=TOOLS, results={"get": json.dumps(result)})
    gw = await gateway({"s": up.entry()}, hooks=[{"url": receiver.url, "on": ["result"]}])
    asked = await (await gw.client()).call("s__get")
    assert (asked["resultType"], "hush-hush" in str(asked)) == ("input_required", False)
