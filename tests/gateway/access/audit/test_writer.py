import asyncio
import json
import threading
import time

import psycopg
import pytest
from sqlalchemy import Engine, event, text

from benchmarks.load.postgres import Relay
from benchmarks.load.programs import open_bench
from gateway.access.audit import AuditRecord, writer
from gateway.access.audit.records import as_row, payload
from gateway.store import AuditFilter
from tests.support.harness import until
from tests.support.signin import status_with
from tests.support.upstreams import child


async def test_by_default_neither_arguments_nor_results_are_kept_and_shutdown_loses_no_row(
    gateway, database, monkeypatch
):
    monkeypatch.setattr(writer, "_FLUSH_SECONDS", 600)
    gw = await gateway({"s": child()}, team=True, environ=database)
    client = await gw.client(user="ann", name="cur\x00sor\x1b[2J")
    await client.value("call_tool", name="s__echo", arguments={"note": "private"})
    await client.result("resources/read", {"uri": "toolbooth://s/a://private"})
    await gw.stop()
    with gw.store() as store:
        call, read = store.audit.every(AuditFilter())
        [key] = store.keys.all()
    expected = {
        "user": "ann",
        "client": "cur\ufffdsor\ufffd[2J",
        "credential": key.id,
        "server": "s",
        "target": "echo",
    }
    assert call.items() >= {**expected, "kind": "call", "action": "tools/call", "outcome": "ok"}.items()
    assert call["milliseconds"] > 0
    assert "private" not in json.dumps([call, read])


async def test_when_asked_they_are_kept_without_the_secrets(gateway):
    settings = {"audit": {"storeArguments": True, "storeResults": True}, "environ": {"T": "upstream-s3cret"}}
    gw = await gateway({"s": child(env={"API_TOKEN": "${T}"})}, team=True, **settings)
    client = await gw.client(user="ann")
    await client.value("s__echo", note=f"my key is {gw.key('ann')}", password="hunter2", n=1)
    await client.value("s__process")
    await client.call("s__big", size=70_000)
    echo, process, big = await gw.audit()
    assert json.loads(echo["arguments"]) == {"note": "my key is ***", "password": "***", "n": 1}
    assert ("my key is" in echo["result"], "pid" in process["result"]) == (True, True)
    assert list(json.loads(big["result"])) == ["omittedBytes"]
    for secret in (gw.key("ann"), "hunter2", "upstream-s3cret"):
        assert secret not in json.dumps([echo, process])


@pytest.mark.parametrize(
    "value",
    [
        {"headers": {"Authorization": "hunter2"}},
        {"apiKey": ["hunter2"]},
        {"arguments": '{"client_secret": "hunter2 and more"}'},
        {"arguments": '{"private_key": "hunter2"}'},
        "postgres://me:hunter2@db/x",
        "curl -H 'Authorization: Bearer hunter2hunter2'",
        "https://x.example/?access_token=hunter2&a=b",
        "ghp_hunter2hunter2hunter2",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END",
    ],
)
def test_credentials_in_well_known_forms_are_blanked_out(value):
    assert "hunter2" not in as_row(AuditRecord("call", "x", arguments=payload(value)))["arguments"]


async def test_rows_past_their_retention_are_deleted(gateway, database, monkeypatch):
    monkeypatch.setattr("gateway.store.audit._BATCH", 2)
    gw = await gateway({}, audit={"retentionDays": 2}, environ=database)
    for days in (9, 8, 7, 2.1, 1.9, 1, 0):
        gw.gateway.audit.record(AuditRecord("admin", str(days), time=time.time() - days * 86_400))
    await gw.audit()
    await gw.gateway.tidy_store()
    assert [row["action"] for row in await gw.audit()] == ["1.9", "1", "0"]


async def test_records_wait_out_a_database_fault_and_a_gap_is_itself_recorded(gateway, monkeypatch):
    monkeypatch.setattr(writer, "MAX_WAITING_BYTES", 1000)
    gw = await gateway({})

    def rename(old, new):
        with gw.gateway.store.database.write() as connection:
            connection.execute(text(f"ALTER TABLE {old} RENAME TO {new}"))

    rename("audit", "away")
    for n in range(5):
        gw.gateway.audit.record(AuditRecord("admin", str(n)))
        await gw.gateway.audit.flush()
    rename("away", "audit")
    assert [(row["action"], row["detail"]) for row in await gw.audit()] == [
        ("0", None),
        ("1", None),
        ("audit gap", "3 records were dropped"),
    ]


async def test_bad_tokens_are_recorded_but_cannot_flood_the_trail(gateway):
    gw = await gateway({}, team=True)
    for _ in range(60):
        await status_with(gw, "tbk_wrong")
    assert 20 <= len(rows := await gw.audit(action="bearer", outcome="refused")) < 40
    assert rows[0]["detail"] == "from 127.0.0.1: The token or key is not valid."


def test_the_rest_between_tallies_grows_with_their_cost_within_bounds():
    assert [writer.rest_after_rollup(seconds) for seconds in (0, 0.1, 9)] == [5, 10, 20]


def test_text_that_nearly_looks_secret_throughout_is_read_in_linear_time():
    """A quadratic pattern would take hours over a megabyte, and the test would time out."""
    for piece in ("eyJ-", "eyJa.", "://a:", "bearer  ", 'token="', "-----BEGIN ", "tbk_", "sk-", "password "):
        row = as_row(AuditRecord("call", "x", arguments=json.dumps(piece * 250_000).encode()))
        assert isinstance(json.loads(row["arguments"]), str)


async def test_a_commit_whose_reply_is_lost_is_not_written_again(gateway, migrated_postgres_url, caplog):
    async with open_bench() as bench:
        relay = await Relay(migrated_postgres_url).start(bench)
        gw = await gateway({}, environ={"TOOLBOOTH_DATABASE_URL": relay.url})
        relay.lose_commit_of([b"marked"])
        for action in ("marked", "later"):
            gw.gateway.audit.record(AuditRecord("admin", action))
            await gw.gateway.audit.flush()
        await until(lambda: not gw.gateway.audit.backlog)
        await gw.stop()
    assert "kept in memory until the database answers" in caplog.text
    with psycopg.connect(migrated_postgres_url) as connection:
        assert connection.execute("SELECT action FROM audit ORDER BY id").fetchall() == [
            ("marked",),
            ("later",),
        ]


async def test_a_replica_that_freezes_in_its_transaction_holds_up_no_other(gateway, migrated_postgres_url):
    gw = await gateway({}, environ={"TOOLBOOTH_DATABASE_URL": migrated_postgres_url})
    loop, frozen, thawed, replica = asyncio.get_running_loop(), asyncio.Event(), threading.Event(), []

    def freeze(connection):
        if threading.get_ident() in replica:
            loop.call_soon_threadsafe(frozen.set)
            thawed.wait(20)

    def write_as_another_replica():
        with gw.store() as store:
            replica.append(threading.get_ident())
            store.audit.add([as_row(AuditRecord("admin", "frozen"))], ("another", 1))

    event.listen(Engine, "commit", freeze)
    writing = asyncio.create_task(asyncio.to_thread(write_as_another_replica))
    try:
        await frozen.wait()
        gw.gateway.audit.record(AuditRecord("admin", "written"))
        assert [row["action"] for row in await gw.audit()] == ["written"]
    finally:
        thawed.set()
        await writing  # which raises if the database had to end its transaction first
        event.remove(Engine, "commit", freeze)
    assert len(await gw.audit()) == 2


async def test_shutdown_ends_though_the_trail_is_locked_and_says_what_is_lost(
    gateway, migrated_postgres_url, monkeypatch, caplog
):
    monkeypatch.setattr(writer, "CLOSING_SECONDS", 0.2)
    gw = await gateway({}, environ={"TOOLBOOTH_DATABASE_URL": migrated_postgres_url})
    with psycopg.connect(migrated_postgres_url) as locker:
        locker.execute("LOCK TABLE audit")
        for user in ("ann", "ann", "bob"):
            gw.gateway.audit.record(AuditRecord("call", "tools/call", user=user))
        await gw.stop()
    assert "3 audit records could not be written" in caplog.text
    assert "2 of ann, 1 of bob" in caplog.text
