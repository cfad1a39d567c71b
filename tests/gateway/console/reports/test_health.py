"""Health by everybody's connections and recent calls."""

import re
import sys

import pytest
from aiohttp import web

from gateway.console.reports import probing
from gateway.upstream.pool import troubles
from tests.support.clients import text_of
from tests.support.dashboards import CRASHES, ON, report
from tests.support.guarded import LISTING
from tests.support.harness import until
from tests.support.signin import bearer
from tests.support.stored import Admin
from tests.support.upstreams import child


async def health_of(gw, user, **options):
    found = (await report(await gw.client(user=user), "health", server="s", **options))["servers"][0]
    return found["state"], found["problem"]


def failing_calls(answer):
    async def intercept(request):
        message = await request.json() if request.method == "POST" else {}
        return answer(message) if message.get("method") == "tools/call" else None

    return intercept


@pytest.fixture
async def server(upstream):
    return await upstream()


@pytest.fixture
async def gw(gateway, server):
    gw = await gateway({"s": server.entry()}, team=True, **ON)
    gw.key("root", admin=True)
    return gw


@pytest.mark.parametrize("isolation", ["user", "shared"])
async def test_failing_calls_show_everywhere_until_they_work(gateway, server, cleanup, isolation):
    gw = await gateway({"s": server.entry(isolation=isolation)}, team=True, **ON)
    admin = await Admin.at(gw, cleanup)
    server.intercept = failing_calls(lambda m: web.Response(status=500, text=m["params"]["arguments"]["of"]))
    clients = {name: await gw.client(user=name) for name in ("ann", "bob", "cyd")}
    for name, client in clients.items():
        await client.failure("s__echo", of=f"{name}'s diary")

    said = "It is failing for 3 people: "
    for probe in (False, True):
        assert await health_of(gw, "root", probe=probe) == (
            "failing",
            f'{said}it answered HTTP 500; it said "ann\'s diary".',
        )
    assert await health_of(gw, "bob") == ("failing", f'{said}it answered HTTP 500; it said "bob\'s diary".')
    assert await health_of(gw, "dee") == ("failing", f"{said}it answers with an error of its own.")
    assert "1 of 2 servers ready, 1 failing" in text_of(await clients["ann"].call("dashboard__health"))
    assert "1 failing. Probe now" in await admin.text("/admin/servers")
    assert "Failing for ann , bob , cyd" in await admin.text("/admin/server/s")
    metrics = await (await gw.http.get(f"{gw.url}/metrics", headers=bearer(gw.key("root")))).text()
    assert re.findall(r'server_health{server="s",state="(\w+)"} 1', metrics) == ["failing"]
    assert 'toolbooth_server_failing_people{server="s"} 3' in metrics

    server.intercept = None
    await clients["ann"].call("s__echo")
    assert "for 2 people" in (await health_of(gw, "root"))[1]
    for client in clients.values():
        await client.call("s__echo")
    assert await health_of(gw, "root") == ("up", None)


async def test_a_tool_set_learns_nothing_of_calls_or_servers_outside_it(gateway, server):
    sets = {"some": {"allow": ["s__big", "dashboard__*"]}}
    gw = await gateway({"s": server.entry(), "other": server.entry()}, team=True, toolSets=sets, **ON)
    server.intercept = failing_calls(lambda _: web.Response(status=500, text="diary"))
    for name in ("s__echo", "other__echo"):
        await (await gw.client(user="ann")).failure(name)
    gw.gateway.pool.evictions.count("other", "limits.maxConnections")
    assert await health_of(gw, "ann") == (
        "failing",
        'It is failing for you: it answered HTTP 500; it said "diary".',
    )

    key = bearer(gw.further_key("ann", tool_set="some"))
    seen = [await (await gw.http.get(f"{gw.url}/api/status", headers=key)).json()]
    for narrowed in (await gw.client(headers=key), await gw.client(user="ann", path="/mcp/sets/some")):
        seen += [await report(narrowed, "health", probe=probe) for probe in (False, True)]
    for each in seen:
        assert {s["name"]: s["problem"] for s in each["servers"]} == {
            "dashboard": None,
            "s": "It is failing for 1 person: it answers with an error of its own.",
        }
        assert each["warnings"] == []


async def test_a_new_server_is_starting_before_it_has_a_connection(gw, server):
    gw.reload({"new": server.entry()}, **ON)
    assert gw.gateway.reports.servers.states()["new"]["starting"]


async def test_replicas_agree_on_probes_and_on_what_came_before_their_start(
    gateway, migrated_postgres_url, server, monkeypatch
):
    environ = {"TOOLBOOTH_DATABASE_URL": migrated_postgres_url, "TOOLBOOTH_SECRET_KEY": "s" * 44}

    async def replica(name, **entry):
        servers = {"s": server.entry(**entry), "t": server.entry()}
        return await (await gateway(servers, folder=name, environ=environ, team=True, **ON)).listed()

    def becomes(gw, name, state):
        return until(lambda: gw.gateway.reports.servers.states()[name][state])

    first = await replica("first")
    ann, server.intercept = await first.client(user="ann"), failing_calls(lambda _: web.Response(status=500))
    for name in ("s__echo", "t__echo"):
        await ann.failure(name)
    second, corrected = await replica("second"), await replica("corrected", headers={"x-new": "1"})
    await becomes(second, "s", "failing")
    await becomes(corrected, "t", "failing")
    assert corrected.gateway.reports.servers.states()["s"]["up"]

    server.intercept, server.script["ignore"] = None, ["ping"]
    await ann.call("s__echo")
    monkeypatch.setattr(probing, "PATIENCE_SECONDS", 0.2)
    await health_of(first, "bob", probe=True)
    await becomes(second, "s", "down")
    second.keys = first.keys
    await (await second.client(user="ann")).call("s__echo")
    await becomes(first, "s", "up")


async def test_a_failure_lapses_and_does_not_outlast_new_settings(gw, server, monkeypatch):
    server.intercept = failing_calls(lambda _: web.Response(status=500))
    await (await gw.client(user="ann")).failure("s__echo")
    with monkeypatch.context() as later:
        later.setattr(troubles, "RECENT_SECONDS", 0)
        assert await health_of(gw, "root") == ("up", None)
    assert (await health_of(gw, "root"))[0] == "failing"
    gw.reload({"s": server.entry(headers={"x-new": "1"})}, **ON)
    assert await health_of(await gw.listed(), "root") == ("up", None)


async def test_an_error_that_one_call_may_have_caused_counts_only_when_it_repeats(gw, server):
    error = {"code": -32603, "message": "private"}
    failing = failing_calls(lambda m: web.json_response({"jsonrpc": "2.0", "id": m["id"], "error": error}))
    ann, states = await gw.client(user="ann"), []
    for server.intercept in (failing, failing, None, failing, failing, failing):
        await ann.reply("tools/call", {"name": "s__echo"})
        states.append(await health_of(gw, "root"))
    assert states[:5] == [("up", None)] * 5
    assert states[5] == ("failing", "It is failing for 1 person: it answered with an internal error.")


@pytest.mark.parametrize(("status", "calls"), [(401, 1), (403, 3), (422, 3), (503, 1)])
async def test_after_how_many_calls_an_http_status_counts(gateway, server, status, calls):
    gw = await gateway({"s": server.entry(headers={"authorization": "Bearer t"})}, **ON)
    server.intercept = failing_calls(lambda _: web.Response(status=status, text="Not this one"))
    client, states = await gw.client(), []
    for _ in range(calls):
        await client.failure("s__echo")
        states.append((await health_of(gw, None))[0])
    assert states == ["up"] * (calls - 1) + ["failing"]


async def test_the_report_of_a_server_that_stays_down_has_no_countdown(gateway):
    gw = await (await gateway({"s": CRASHES}, **ON)).listed()
    assert "retr" in await (await gw.client()).failure("s__echo")
    state, problem = await health_of(gw, None)
    assert (state, problem.endswith("(stderr: last words).")) == ("down", True)


async def test_a_program_that_breaks_after_the_start_and_is_restarted_after_a_fix(gateway, tmp_path, cleanup):
    broken, works = tmp_path / "broken", child()
    launcher = f"import os, sys\nif os.path.exists({str(broken)!r}): sys.exit('last words')\n"
    launcher += "os.execv(sys.argv[1], sys.argv[1:])"
    entry = {**works, "command": sys.executable, "args": ["-c", launcher, works["command"], *works["args"]]}
    gw = await gateway({"s": entry}, team=True, **ON)
    admin = await Admin.at(gw, cleanup)
    broken.touch()
    await (await gw.client(user="ann")).failure("s__echo")
    state, problem = await health_of(gw, "root", probe=True)
    assert (state, "last words" in problem) == ("failing", True)
    assert await health_of(gw, "bob") == ("failing", "It is failing for 1 person: its process exits.")

    await admin.do("restart", "s")
    await until(lambda: gw.gateway.refresher.failure("s"))
    await gw.gateway.refresher.relist_tools("s", "(gateway)")
    assert (await health_of(gw, "root"))[0] == "down"
    broken.unlink()
    gw.gateway.pool.restart("s")
    seen = []

    def is_up():
        seen.extend(state for state, is_in in gw.gateway.reports.servers.states()["s"].items() if is_in)
        return seen[-1] == "up"

    await until(is_up)
    assert set(seen) == {"starting", "up"}


async def test_a_server_that_people_use_with_their_own_accounts_is_up_in_the_metrics(
    gateway, guarded, connect
):
    gw = await gateway({"s": (await guarded()).entry(oauth=True)}, team=True, **ON)
    assert gw.gateway.reports.servers.states()["s"]["unconnected"]
    await connect(gw, "ann")
    assert gw.gateway.reports.servers.states()["s"]["up"]
    assert (await health_of(gw, "bob"))[0] == "unconnected"


async def test_what_a_probe_finds_lasts_until_the_server_answers(gw, server, monkeypatch):
    server.script["ignore"] = ["ping"]
    monkeypatch.setattr(probing, "PATIENCE_SECONDS", 0.2)
    assert await health_of(gw, "root", probe=True) == await health_of(gw, "bob")
    assert (await health_of(gw, "bob"))[0] == "down"
    await (await gw.client(user="ann")).call("s__echo")
    assert await health_of(gw, "bob") == ("up", None)


async def test_a_server_that_refuses_everybodys_own_account_is_failing(gateway, guarded, connect):
    server = await guarded()
    server.open_to_all = LISTING
    gw = await gateway({"s": server.entry()}, team=True, **ON)
    gw.key("root", admin=True)
    clients = {name: await gw.client(user=name) for name in ("ann", "bob", "cyd", "dee")}
    for client in clients.values():
        await client.failure("s__whoami")
    assert await health_of(gw, "root") == ("up", None)  # they have yet to connect
    for name in clients:
        await connect(gw, name)

    def end_grant_of(*people):
        for grant in server.provider.access.values():
            grant.ended |= grant.person in people

    end_grant_of("ann")
    await clients["ann"].failure("s__whoami")
    await clients["bob"].value("s__whoami")
    end_grant_of("bob", "cyd")
    await clients["bob"].failure("s__whoami")
    assert await health_of(gw, "root") == ("up", None)  # grants end now and then
    await clients["cyd"].failure("s__whoami")
    problem = "It is failing for 2 people: it refuses the account that they connected."
    assert await health_of(gw, "root") == ("failing", problem)
    metrics = await (await gw.http.get(f"{gw.url}/metrics", headers=bearer(gw.key("root")))).text()
    assert 'toolbooth_server_failing_people{server="s"} 2' in metrics
    assert (await health_of(gw, "bob"))[0] == "unconnected"
    await clients["dee"].value("s__whoami")
    assert await health_of(gw, "root") == ("up", None)
