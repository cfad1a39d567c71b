import random
import re
import statistics
import time
from contextlib import closing

import pytest

from gateway.access.audit.records import AuditRecord, as_row
from gateway.access.identity import LOCAL_USER
from gateway.catalog.user_catalog import UserCatalog
from gateway.console.reports import UsageQuery
from gateway.console.reports.periods import Period
from gateway.console.reports.usage import read_usage
from gateway.console.reports.visibility import AuditVisibility
from gateway.store import open_store
from tests.support.clients import text_of
from tests.support.dashboards import ON, WITHHOLDING, report, wiki


@pytest.fixture
def usage_of(tmp_path):
    """Takes the time and latency of each call, and when the report is made."""

    def read(calls, now):
        records = (
            AuditRecord("call", "tools/call", "ok", "ann", server="a", milliseconds=ms, time=at)
            for at, ms in calls
        )
        with closing(open_store(tmp_path, None)) as store:
            store.audit.add([as_row(record) for record in records])
            store.rollups.catch_up()
            visibility = AuditVisibility(LOCAL_USER, UserCatalog([], lambda *_: True), None)
            return read_usage(store.rollups, visibility, UsageQuery("24h"), now).total

    return read


@pytest.fixture
def hour():
    """When the hour that is under way began."""
    return Period("24h", time.time()).starts[-1]


def test_percentiles_are_close_to_the_exact_ones(usage_of, hour):
    chance = random.Random(1)
    latencies = [200 * chance.lognormvariate(0, 1) for _ in range(2000)]
    total, exact = usage_of([(hour, ms) for ms in latencies], hour + 1), statistics.quantiles(latencies, n=20)
    assert (total.p50_ms, total.p95_ms) == pytest.approx((exact[9], exact[18]), rel=0.05)


@pytest.mark.parametrize("ms", [0.0, 120.0, 9e6])
def test_equal_latencies_are_exact(usage_of, hour, ms):
    total = usage_of([(hour, ms)] * 3, hour + 1)
    assert (total.p50_ms, total.p95_ms) == (ms, ms)


def test_steady_use_shows_no_trend_halfway_through_an_hour(usage_of, hour):
    now = hour + 1800
    total = usage_of([(now - 1 - 300 * n, 5.0) for n in range(12 * 60)], now)
    assert total.series == [12] * 23 + [6]
    assert total.calls == total.calls_before


async def test_a_member_sees_their_own_calls_and_an_admin_everybodys(gateway, database):
    gw = await gateway({"wiki": wiki()}, team=True, environ=database, **ON)
    gw.key("root", admin=True)
    ann, bob, root = [await gw.client(user=name) for name in ("ann", "bob", "root")]
    for client, tool in [(ann, "find"), (bob, "find"), (bob, "fail")]:
        await client.call(f"wiki__{tool}")

    async def rows(client, **query):
        return [
            (row["name"], row["calls"], row["errors"])
            for row in (await report(client, "usage", **query))["rows"]
        ]

    assert await rows(ann, by="person") == [("ann", 1, 0)]
    assert await rows(ann, by="tool") == [("wiki__find", 1, 0)]
    assert "Only an admin" in await ann.failure("dashboard__usage", person="bob")
    assert "Only an admin" in await ann.failure("toolbooth_details", person="bob")
    assert "bob" not in str(await report(ann, "logs"))
    assert await rows(root, by="person") == [("bob", 2, 1), ("ann", 1, 0)]
    assert await rows(root, period="30d") == [("wiki", 3, 1)]
    assert await rows(root, by="tool", person="bob", period="1h") == [
        ("wiki__fail", 1, 1),
        ("wiki__find", 1, 0),
    ]
    errors = (await report(root, "logs", severity="error"))["groups"]
    assert [(g["count"], [e["user"] for e in g["latest"]]) for g in errors] == [
        (1, ["bob"]),
        (0, []),
        (2, []),
    ]


async def test_to_a_member_what_is_withheld_looks_like_what_does_not_exist(gateway):
    gw = await gateway({"wiki": wiki(), "vault": wiki()}, team=True, access=WITHHOLDING, **ON)
    gw.key("root", admin=True)

    async def seen_after_trying(user, server, tool):
        client = await gw.client(user=user)
        for name in (f"{server}__find", f"wiki__{tool}"):
            await client.failure("call_tool", name=name)
        await (await gw.client(user=user, path=f"/mcp/servers/{server}")).start("tools/list")
        usage, logs = await report(client, "usage", by="tool"), await report(client, "logs")
        events = [(e["server"], e["target"], e["outcome"]) for g in logs["groups"] for e in g["latest"]]
        refusals = [
            await client.failure(f"dashboard__{n}", server=server)
            for n in ("usage", "logs", "health", "catalog")
        ]
        refusals.append(await client.failure("toolbooth_details", server="wiki", tool=tool))
        everything = str([await report(client, name) for name in ("health", "catalog", "savings")])
        assert "vault" not in everything
        assert "purge" not in everything
        return usage["rows"], [group["count"] for group in logs["groups"]], events, refusals

    withheld = await seen_after_trying("ann", "vault", "purge")
    assert withheld[1:] == (await seen_after_trying("bob", "nosuch", "nosuch"))[1:]
    assert [row["name"] for row in withheld[0]] == ["(unknown)", "wiki (other)"]
    assert "vault__find" in str(await report(await gw.client(user="root"), "usage", by="tool"))


async def test_one_servers_people_and_expiry_with_the_audit_trail(gateway):
    gw = await gateway({"wiki": wiki()}, **ON)
    now, client = time.time(), await gw.client()
    for user, server, days in [("ann", "wiki", 9), ("ann", "wiki", 0), ("bob", "docs", 0)]:
        gw.gateway.audit.record(
            AuditRecord("call", "tools/call", "ok", user, server=server, time=now - days * 86_400)
        )

    async def calls():
        rows = (await report(client, "usage", period="30d", by="person", server="wiki"))["rows"]
        return [(row["name"], row["calls"]) for row in rows]

    assert await calls() == [("ann", 2)]
    gw.reload({"wiki": wiki()}, audit={"retentionDays": 2}, **ON)  # only now, since a start tidies too
    await gw.gateway.tidy_store()
    assert await calls() == [("ann", 1)]


async def test_a_name_that_nothing_can_have_is_refused_for_an_admin_too(gateway):
    client = await (await gateway({}, **ON)).client()
    for person in ("*tools", "a\0"):
        assert "Nobody has that name" in await client.failure("dashboard__usage", person=person)
    assert "no server or tool" in await client.failure("dashboard__logs", server="a\0")


async def test_searches_are_counted_apart_from_calls(gateway, database):
    gw = await gateway({"wiki": wiki()}, team=True, environ=database, **ON)
    gw.key("root", admin=True)
    ann, root = await gw.client(user="ann"), await gw.client(user="root")
    for client in (ann, ann, root):
        await client.search(query="find")
    assert re.search(r"no calls.*3 searches", text_of(await root.call("dashboard__usage")), re.DOTALL)
    await ann.call("wiki__fail")

    for client, searches in ((ann, 2), (root, 3)):
        for by in ("server", "tool", "person"):
            usage = await report(client, "usage", by=by)
            assert [(row["calls"], row["errorRate"]) for row in (usage["total"], *usage["rows"])] == [
                (1, 1)
            ] * 2
            assert (usage["searches"], sum(usage["total"]["series"])) == (searches, 1)
