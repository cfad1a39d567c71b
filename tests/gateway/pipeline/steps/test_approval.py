import asyncio
import json

import pytest

from gateway.access.approvals.desk import MAX_WAITING_PER_USER
from gateway.pipeline.steps import approval as approval_step
from gateway.pipeline.steps.approval import MAX_ARGUMENT_BYTES
from gateway.store import StoreError, Vault
from gateway.store.erasure import erase
from tests.support.clients import ANSWERS_ALL, ERAS, text_of
from tests.support.dashboards import Console
from tests.support.oversight import calls_at, decide, page_in

FORM = {"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": {"type": "object"}}}
PEOPLE = {"ann": ["leads"], "bob": ["leads"], "sam": ["security"], "eve": []}


@pytest.fixture
async def up(upstream):
    return await upstream(era="modern")


@pytest.fixture
def team(gateway, up):
    async def start(approval="self", more=None, keys=None, **settings):
        rules = {"*": {"approval": approval}, **(more or {})}
        gw = await gateway({"s": up.entry(toolRules=rules)}, team=True, **settings)
        gw.keys = keys or {}
        for name, groups in PEOPLE.items():
            gw.key(name, groups, admin=name == "eve")
        return gw

    return start


async def test_an_approval_is_for_one_person_and_one_call_and_outlasts_a_restart(team, up, database):
    gw = await team(environ=database)
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    page = page_in(await ann.failure("s__echo", a=1, b="hush-hush"))
    assert (
        page_in(await ann.failure("call_tool", name="s__echo", arguments={"b": "hush-hush", "a": 1})) == page
    )
    assert [await decide(gw, user, page) for user in ("bob", "eve", "ann", "ann")] == [404, 404, 303, 303]
    for client, tool, a in ((bob, "s__echo", 1), (ann, "s__echo", 2), (ann, "s__release", 1)):
        assert page_in(await client.failure(tool, a=a, b="hush-hush")) != page
    await gw.stop()
    assert not any(b"hush-hush" in file.read_bytes() for file in gw.folder.glob("data/*.db*"))

    again = await team(environ=database, keys=gw.keys)
    ann = await again.client(user="ann")
    assert calls_at(up) == []
    await ann.value("s__echo", a=1, b="hush-hush")
    assert "was approved before" in await ann.failure("s__echo", a=1, b="hush-hush")
    assert calls_at(up) == [{"a": 1, "b": "hush-hush"}]
    [ran] = await again.audit(kind="call", outcome="ok")
    assert ran["detail"] == f"request {page.rpartition('/')[2]}, approved by ann"


async def test_every_rules_approval_is_needed_and_nobody_gives_a_groups_to_themselves(team, up):
    gw = await team(["leads"], {"echo": {"approval": ["security"]}})
    ann = await gw.client(user="ann")
    page = page_in(await ann.failure("s__echo"))
    assert [await decide(gw, user, page) for user in ("ann", "eve", "bob", "bob")] == [403, 404, 303, 303]
    assert "a member of security other than ann" in await ann.failure("s__echo")
    listed = {user: await (await Console.of(gw, gw.stack, user)).text("/approvals") for user in PEOPLE}
    assert [user for user in PEOPLE if "For you to decide" in listed[user]] == ["sam"]
    assert [user for user in PEOPLE if "echo" in listed[user]] == ["ann", "sam"]
    await decide(gw, "sam", page)
    assert await ann.value("s__echo")
    assert {row["user"] for row in await gw.audit(action="approve")} == {"bob", "sam"}


async def test_a_rotation_of_the_secret_key_keeps_what_was_asked_and_decided(team, up):
    gw = await team(["leads"])
    ann = await gw.client(user="ann")
    approved, denied, waiting = [page_in(await ann.failure("s__echo", n=n)) for n in range(3)]
    await decide(gw, "bob", approved)
    await decide(gw, "bob", denied, "deny")
    assert (await gw.command("secret", "rotate"))[0] == 0
    await gw.stop()

    ann = await (await team(["leads"], keys=gw.keys)).client(user="ann")
    await ann.value("s__echo", n=0)
    assert "bob denied" in await ann.failure("s__echo", n=1)
    assert page_in(await ann.failure("s__echo", n=2)) == waiting


@pytest.mark.parametrize("change", [{"disabled": True}, {"groups": []}, None], ids=str)
async def test_an_approval_ends_with_its_approvers_right_to_give_it(team, up, database, change):
    gw = await team(["leads"], environ=database)
    ann = await gw.client(user="ann")
    await decide(gw, "bob", page := page_in(await ann.failure("s__echo")))
    if change:
        gw.gateway.store.users.change("bob", **change)
    else:
        erase(gw.gateway.store.database, "bob")
    said = await ann.failure("s__echo")
    assert (page_in(said) != page, "has run" in said, calls_at(up)) == (True, False, [])


async def test_a_service_account_is_told_that_it_cannot_approve_its_own_call(team, up):
    gw = await team()
    gw.gateway.store.users.change("sam", service=True)
    assert "a service account cannot give" in await (await gw.client(user="sam")).failure("s__echo")
    assert (gw.gateway.store.approvals.waiting(), calls_at(up)) == ([], [])


async def test_a_denial_stands_with_its_reason(team, up):
    gw = await team(["leads"])
    ann = await gw.client(user="ann")
    page = page_in(await ann.failure("s__echo"))
    await decide(gw, "bob", page, "deny", reason="Not on\r\na Friday\0")
    for _ in range(2):
        assert (await ann.failure("s__echo")).endswith("Do not retry it. Their reason: Not on a Friday")
    assert (await decide(gw, "bob", page), calls_at(up)) == (409, [])
    assert (await gw.audit(action="deny"))[0]["detail"].endswith("of ann: Not on a Friday")


async def test_an_approval_does_not_satisfy_a_stricter_rule(team, up):
    gw = await team()
    ann = await gw.client(user="ann")
    await decide(gw, "ann", page_in(await ann.failure("s__echo")))
    gw.reload({"s": up.entry(toolRules={"*": {"approval": ["leads"]}})})
    assert "a member of leads" in await ann.failure("s__echo")


async def test_a_modern_client_gets_the_link_as_an_elicitation_and_accepting_that_approves_nothing(
    team, up, monkeypatch
):
    gw = await team()
    ann = await gw.client(user="ann", capabilities=ANSWERS_ALL)
    asked = await ann.call("s__echo")
    [(topic, question)] = asked["inputRequests"].items()

    def retry(action):
        answer = {"inputResponses": {topic: {"action": action}}, "requestState": asked["requestState"]}
        return ann.result("tools/call", {"name": "s__echo", "arguments": {}, **answer})

    page = page_in(question["params"]["url"])
    assert page_in(text_of(await retry("decline"))) == page
    with monkeypatch.context() as patch:
        assert approval_step.DECISION_WAIT_SECONDS <= 5
        patch.setattr(approval_step, "DECISION_WAIT_SECONDS", 0)
        assert page_in(text_of(await retry("accept"))) == page
    monkeypatch.setattr(approval_step, "DECISION_WAIT_SECONDS", 60)
    waiting = asyncio.create_task(retry("accept"))
    await Console.of(gw, gw.stack, "ann")
    assert (waiting.done(), calls_at(up)) == (False, [])
    await decide(gw, "ann", page)
    assert not (await waiting).get("isError")


async def test_a_legacy_client_is_told_when_to_retry(team):
    gw = await team()
    ann = await gw.client("legacy", user="ann", capabilities=ANSWERS_ALL)
    stream = await ann.listen()
    [asked] = (await ann.error("tools/call", {"name": "s__echo"}))["data"]["elicitations"]
    await decide(gw, "ann", page_in(asked["url"]))
    assert (await stream.next())["params"] == {"elicitationId": asked["elicitationId"]}
    assert await ann.value("s__echo")


@pytest.mark.parametrize("era", ERAS)
async def test_one_approval_covers_the_servers_questions_but_no_new_start(team, era):
    gw = await team()
    ann = await gw.client(era, user="ann", capabilities={"elicitation": {"form": {}}})
    params = {"name": "s__ask", "arguments": {"questions": [FORM]}}
    await decide(gw, "ann", page_in(text_of(await ann.result("tools/call", params))))
    response = await ann.start("tools/call", params)
    question = await response.next()
    assert page_in(text_of(await ann.result("tools/call", params)))
    if era == "legacy":
        await ann.answer(question, result={"action": "accept"})
        result = (await response.next())["result"]
    else:
        answer = {
            "inputResponses": {"q": {"action": "accept"}},
            "requestState": question["result"]["requestState"],
        }
        result = await ann.result("tools/call", params | answer)
        assert page_in(text_of(await ann.result("tools/call", params | answer)))
    assert json.loads(text_of(result)) == [{"result": {"action": "accept"}}]


async def test_a_call_that_could_not_be_sent_keeps_its_approval(team, up):
    gw = await team()
    ann = await gw.client(user="ann")
    page = page_in(await ann.failure("s__echo"))
    await decide(gw, "ann", page)
    await up.stop()
    assert "approval" not in await ann.failure("s__echo")
    assert gw.gateway.store.approvals.get(page.rpartition("/")[2]).state == "approved"


async def test_what_cannot_be_approved_is_refused_with_the_reason(team, gateway, up, monkeypatch):
    def fail(*_):
        raise StoreError("It is locked.")

    gw = await team()
    ann = await gw.client(user="ann")
    assert "too much for an approver" in await ann.failure("s__echo", text="x" * MAX_ARGUMENT_BYTES)
    for number in range(MAX_WAITING_PER_USER):
        assert page_in(await ann.failure("s__echo", number=number))
    assert "wait for approval already" in await ann.failure("s__echo")
    assert page_in(await (await gw.client(user="bob")).failure("s__echo"))
    monkeypatch.setattr(gw.gateway.store.approvals, "changing", fail)
    assert "database does not answer" in await ann.failure("s__echo")
    alone = await gateway({"s": up.entry(toolRules={"*": {"approval": ["leads"]}})}, folder="alone")
    assert "there is nobody else" in await (await alone.client()).failure("s__echo")
    assert calls_at(up) == []


async def test_a_request_whose_arguments_were_not_stored_does_not_block_its_call(team, monkeypatch):
    def fail(*_):
        raise StoreError("It is locked.")

    gw = await team()
    ann = await gw.client(user="ann")
    with monkeypatch.context() as patch:
        patch.setattr(Vault, "put", fail)
        assert "database does not answer" in await ann.failure("s__echo")
    [page] = set(map(page_in, await asyncio.gather(*(ann.failure("s__echo") for _ in range(5)))))
    assert await decide(gw, "ann", page) == 303
    assert await ann.value("s__echo")
