"""Managing servers and following their health, in Chromium."""

import re

from aiohttp import web

from tests.interop.test_console import browser, sign_in  # noqa: F401
from tests.interop.test_dashboard_app import host, model_hears  # noqa: F401
from tests.support.clients import text_of
from tests.support.dashboards import ON
from tests.support.harness import free_port
from tests.support.launching import launch
from tests.support.stored import LOOPBACK, Admin


async def fail_calls(request):
    return web.Response(status=500) if b"tools/call" in await request.read() else None


async def test_an_admin_runs_a_server_and_a_member_connects_it(browser, gateway, upstream):  # noqa: F811
    server, port = await upstream(), free_port()
    gw = await gateway({}, port=port, **LOOPBACK)
    gw.key("root", admin=True)
    await sign_in(browser, gw, "root")
    assert "No servers yet" in (await browser("follow", link="Servers"))["text"]
    assert "Sent in the header" not in (await browser("follow", link="Add a server"))["text"]
    await browser("fill", label="Its tools are called", value="crm")
    await browser("fill", label="MCP endpoint", value=server.entry()["url"])
    assert "Sent in the header" in (await browser("choose", label="Sign-in", option="personal"))["text"]
    assert "Added." in (await browser("pressTwice", button="Add the server"))["text"]
    assert "without an account" in (await browser("pressTwice", button="Test"))["text"]

    await gw.stop()
    keys, gw = gw.keys, await gateway({}, port=port, **LOOPBACK)
    gw.keys = keys
    await sign_in(browser, gw, "ann")
    assert "for admins" in (await browser("go", url=f"{gw.url}/admin/server/crm"))["text"]
    await browser("go", url=f"{gw.url}/connections")
    await browser("follow", link="Connect crm")
    await browser("fill", label="Your TOKEN", value="hush-hush")
    assert "is connected" in (await browser("pressTwice", button="Save"))["text"]

    await sign_in(browser, gw, "root")
    await browser("follow", link="Servers")
    server.intercept = fail_calls
    await (await gw.client(user="ann")).failure("crm__echo")
    assert "1 failing" in (await browser("waitFor", text="It is failing for 1 person"))["text"]
    assert "failing" not in (await browser("pressTwice", button="Restart crm"))["text"]

    assert not (await browser("go", url=f"{gw.url}/admin/server/crm", width=360))["overflows"]
    await browser("fill", label="Description", value="Customers")
    assert "Saved." in (await browser("pressTwice", button="Save"))["text"]
    assert "Nobody sees its tools" in (await browser("pressTwice", button="Disable"))["text"]
    await browser("unfold", label="Remove crm")
    seen = await browser("pressTwice", button="Yes, remove")
    assert ("No servers yet" in seen["text"], seen["violations"]) == (True, [])
    done = [row["action"] for row in await gw.audit(kind="admin", user="root")]
    assert sorted(done) == ["disconnect", "restart"] + [
        f"server {action}" for action in ("add", "disable", "edit", "remove", "test")
    ]
    assert len(await gw.audit(action="connect")) == 1

    await gw.stop()
    await browser("waitFor", text="The gateway does not answer")


async def test_a_failing_server_reads_the_same_everywhere(browser, host, gateway, upstream, cleanup):  # noqa: F811
    server, gw = (
        await upstream(),
        await gateway({}, auth={"enabled": False, "privateNetworks": ["127.0.0.1/32"]}, **ON),
    )
    assert "No server is open to you" in (await browser("open", url=gw.url))["text"]
    await (await Admin.of(gw, cleanup)).add("crm", server.entry()["url"])
    assert "No server is open" not in (await browser("waitFor", text="from 1 server"))["text"]

    await browser("follow", link="Servers")
    await host("show", url=gw.url + "/mcp", tool="dashboard__overview", until="All 2 servers are ready")
    server.intercept, client = fail_calls, await gw.client()
    await client.failure("crm__echo")
    problem = "It is failing for you: it answered HTTP 500"
    in_app = (await host("skip", seconds=16, until=problem))["text"]
    assert "Check its settings" in in_app
    assert (await model_hears(host, "failing"))["troubled"] == [{"server": "crm", "state": "failing"}]
    in_console = (await browser("waitFor", text=problem))["text"]
    in_markdown = text_of(await client.call("dashboard__health"))
    for text in (in_app, in_console, in_markdown):
        assert (problem in text, "1 of 2 servers ready, 1 failing" in text) == (True, True)
    gw.gateway.pool.evictions.count("crm", "limits.maxConnections")
    status = (await (await launch("status", "--url", gw.url)).communicate())[0].decode()
    assert re.search(rf"crm +failing.*crm: {problem}.*Warning: .*maxConnections", status, re.DOTALL)
    metrics = await (await gw.http.get(f"{gw.url}/metrics")).text()
    assert re.findall(r'server_health{server="crm",state="(\w+)"} 1', metrics) == ["failing"]


async def test_a_browsers_windows_take_turns_to_refresh(browser, gateway):  # noqa: F811
    await browser("open", url=(await gateway({})).url)
    times = await browser("refreshesIn", windows=5, count=4)
    assert times[-1] - times[0] > 1_500  # 3 s with turns, less the delay of the first request
