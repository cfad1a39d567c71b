import json
import time

import pytest
from sqlalchemy import text

from gateway.access.audit import AuditRecord, writer
from gateway.access.audit.records import as_row, payload
from gateway.store import AuditFilter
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
