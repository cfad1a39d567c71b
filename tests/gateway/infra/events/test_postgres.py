"""Two replicas on one PostgreSQL, with each step of a conversation sent to the other one."""

import asyncio
import base64
import copy
import json
from dataclasses import make_dataclass

import psycopg
import pytest

from gateway.endpoint.modern import replica_forwarding
from gateway.store.examples import Examples
from gateway.store.vault import decrypt
from tests.gateway.pipeline.large_results.test_store import id_in
from tests.support.clients import ANSWERS_ALL, ERAS, text_of
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child

SAMPLING = {"questions": [{"method": "sampling/createMessage"}]}
URI = "toolbooth://s/note://1"


@pytest.fixture
def replicas(gateway, postgres_url):
    async def start(entry=None, **settings):
        environ = {"TOOLBOOTH_DATABASE_URL": postgres_url, "TOOLBOOTH_SECRET_KEY": "k" * 32}
        servers = {"s": entry or child()}
        one, other = [
            await gateway(servers, team=True, environ=environ, folder=name, **settings) for name in "ab"
        ]
        other.keys = one.keys
        return one, other

    return start


def at(gw, client):
    """Copy a client and its session, so that its next requests reach this replica."""
    moved = copy.copy(client)
    moved.url, moved.http = f"{gw.url}/mcp", gw.http
    return moved


def answering(asked, answer):
    responses = dict.fromkeys(asked["inputRequests"], answer)
    return {
        "name": "s__ask",
        "arguments": SAMPLING,
        "requestState": asked["requestState"],
        "inputResponses": responses,
    }


@pytest.mark.parametrize("upstream_era", ERAS)
async def test_a_modern_answer_of_any_size_finds_its_call(replicas, upstream_era):
    one, other = await replicas(child({"era": upstream_era}))
    client, answer = await one.client(user="ann", capabilities=ANSWERS_ALL), {"text": "ü" * 300_000}
    retry = answering(await client.call("s__ask", **SAMPLING), answer)
    assert (await (await other.client(user="bob")).error("tools/call", retry))["code"] == -32602
    assert json.loads(text_of(await at(other, client).result("tools/call", retry))) == [{"result": answer}]
    assert [each.owner for each in other.gateway.pool.connections()] == ["(gateway)"]


async def test_the_retry_of_a_replica_that_is_gone_is_told_to_start_again(replicas, monkeypatch):
    monkeypatch.setattr(replica_forwarding, "SILENCE_SECONDS", 0.2)
    one, other = await replicas()
    client = await one.client(user="ann", capabilities=ANSWERS_ALL)
    retry = answering(await client.call("s__ask", **SAMPLING), {})
    await one.stop()
    assert "Start again" in (await at(other, client).error("tools/call", retry))["message"]


async def test_a_retry_runs_once_though_its_replica_hears_no_reply(replicas, monkeypatch):
    monkeypatch.setattr(replica_forwarding, "SILENCE_SECONDS", 0.5)
    one, other = await replicas(child({"era": "modern"}))
    client = await one.client(user="ann", capabilities=ANSWERS_ALL)
    retry = answering(await client.call("s__ask", **SAMPLING), {})
    monkeypatch.setattr(other.gateway._bridge, "_publish", lambda events: None)
    await at(other, client).result("tools/call", retry)
    await other.audit(kind="call")
    assert [row["outcome"] for row in await one.audit(kind="call")].count("ok") == 1


async def test_a_legacy_session_answers_and_cancels_anywhere_and_only_its_own(replicas, postgres_url):
    one, other = await replicas()
    client = await one.client("legacy", user="ann", capabilities=ANSWERS_ALL)
    stranger = await other.client("legacy", user="bob", capabilities=ANSWERS_ALL)
    with psycopg.connect(postgres_url, autocommit=True) as eavesdropper:
        eavesdropper.execute("LISTEN toolbooth")
        call = await client.start_call("s__ask", **SAMPLING)
        question = await call.next()
        await stranger.answer(question, result={"text": "forged"})
        await at(other, client).answer(question, result={"text": "private"})
        assert json.loads(text_of((await call.next())["result"])) == [{"result": {"text": "private"}}]
        overheard = [notification.payload for notification in eavesdropper.notifies(timeout=5, stop_after=1)]
    assert b"SessionSaid" not in base64.b64decode(overheard[0].partition(" ")[2])

    held = await client.start_call("s__hold")
    await held.next()
    await at(other, client).notify("notifications/cancelled", {"requestId": held.id})
    assert await held.rest() == []
    assert await client.value("s__seen", method="notifications/cancelled")


async def test_a_legacy_sessions_level_subscriptions_and_stream_hold_everywhere(replicas):
    one, other = await replicas()
    client = await one.client("legacy", user="ann")
    there = at(other, client)
    stream = await there.listen()
    await there.result("logging/setLevel", {"level": "error"})
    await client.result("resources/subscribe", {"uri": URI})
    await client.call("s__touch", uri="note://1")
    assert (await stream.next())["params"]["uri"] == URI

    async def levels():
        *logs, _ = await (await client.start_call("s__log", levels=["info", "error"])).rest()
        return [log["params"]["level"] for log in logs] == ["error"]

    await until(levels)
    await there.result("resources/unsubscribe", {"uri": URI})
    assert await client.value("s__seen", method="resources/unsubscribe")
    newer = await client.listen()
    assert await stream.rest() == []
    newer.close()


async def test_a_list_change_reaches_a_replica_that_has_no_connection(replicas, upstream):
    server = await upstream(era="modern")
    one, other = await replicas(server.entry())
    stream = await (await other.client(path="/mcp/full", user="bob")).listen()
    for replica in (one, other):
        replica.gateway.pool.stop_connections_of("(gateway)")
    await until(lambda: not server.latest.listeners)
    client = await one.client(user="ann")
    await client.call("s__echo")
    await until(lambda: server.latest.listeners)
    await client.call("s__add", kind="tools", entry=tool("new"))
    assert (await stream.next())["method"] == "notifications/tools/list_changed"


async def test_learning_and_kept_results_span_replicas(replicas):
    one, other = await replicas(toolSearch={"model": None}, maxResultTokens=200)
    await asyncio.gather(one.gateway.search.settled(), other.gateway.search.settled())
    client = await one.client(user="ann")
    await client.search(query="make me a long banner")

    async def taught():
        result = await at(other, client).call("s__big", size=5000)
        assert "xxx" in text_of(await client.call("read_result", id=id_in(result), offset=4000))
        return Examples(one.gateway.store.database).since(0)

    assert [row.tool for row in await until(taught)] == ["big"]
    await one.gateway.search.settled()
    assert (await client.search(query="make me a long banner"))["tools"][0]["name"] == "s__big"


async def test_an_event_travels_under_its_tag_and_not_without_one(replicas, postgres_url):
    def kind(name, **attributes):
        return make_dataclass(name, [("text", str)], namespace=attributes)

    one, other = await replicas()
    renamed, untagged, heard = kind("NewName", tag="Said"), kind("Local"), asyncio.Queue()
    for each in (renamed, untagged):
        other.gateway.bus.subscribe(each, heard.put_nowait)
    with pytest.raises(AttributeError, match="tag"):
        one.gateway.bus.publish_remote(untagged("not sent"))
    with psycopg.connect(postgres_url, autocommit=True) as listener:
        listener.execute("LISTEN toolbooth")
        one.gateway.bus.publish_remote(kind("Local", tag="Local")("not taken"))
        one.gateway.bus.publish_remote(kind("OldName", tag="Said")("hello"))
        assert await heard.get() == renamed("hello")
        [sent] = listener.notifies(timeout=5, stop_after=1)
    # This is how a replica of the release reads it.
    batch = json.loads(decrypt([b"k" * 32], "relay", base64.b64decode(sent.payload.removeprefix("0 "))))
    assert batch == [one.gateway.bus.replica, [["Local", {"text": "not taken"}], ["Said", {"text": "hello"}]]]


async def test_a_replica_with_another_key_is_pointed_out(gateway, postgres_url, caplog):
    environ = {"TOOLBOOTH_DATABASE_URL": postgres_url}
    one, _ = [await gateway({}, environ=environ, folder=name) for name in "ab"]
    await (await one.client("legacy")).result("logging/setLevel", {"level": "error"})
    await until(lambda: "TOOLBOOTH_SECRET_KEY" in caplog.text)


async def test_through_an_outage_nobody_gets_in_and_no_record_is_lost(
    replicas, postgres_url, postgres_cluster
):
    one, other = await replicas()
    client = await one.client("legacy", user="ann", capabilities=ANSWERS_ALL)
    bob = await one.client(user="bob")
    held = await client.start_call("s__progress", steps=1), await bob.start_call("s__hold")
    await held[0].rest()
    await held[1].next()

    async def status():
        return (await client.start("ping")).status

    name = postgres_url.rpartition("/")[2]
    with psycopg.connect(f"{postgres_cluster}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        while await status() == 200:
            await asyncio.sleep(0.05)
        assert (await status(), (await one.http.get(f"{one.url}/readyz")).status) == (503, 200)
        held[1].close()
        await until(lambda: one.gateway.audit.backlog)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        listening = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND query LIKE 'LISTEN%%'"
        await until(lambda: admin.execute(listening, [name]).fetchone() == (2,))

    assert [(row["user"], row["outcome"]) for row in await one.audit(kind="call")] == [
        ("ann", "ok"),
        ("bob", "cancelled"),
    ]
    call = await client.start_call("s__ask", **SAMPLING)
    await at(other, client).answer(await call.next(), result={})
    assert "result" in await call.next()
