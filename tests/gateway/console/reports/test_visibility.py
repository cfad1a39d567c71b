import re

import pytest

from gateway.access.audit.records import AuditRecord
from gateway.access.identity import User
from gateway.console.reports import ReportError, UsageQuery
from tests.support.dashboards import ON, Console, report, wiki


async def test_within_a_tool_set_calls_outside_it_change_no_report(gateway, database):
    finding = {"allow": ["wiki__find"]}
    access = {"*": finding, "all": {"allow": ["*"]}}
    servers, probes = {"wiki": wiki(), "vault": wiki()}, {"probeUrls": {"vault ui": "http://127.0.0.1:1/"}}
    gw = await gateway(
        servers, team=True, environ=database, access=access, toolSets={"finding": finding}, dashboard=probes
    )
    gw.key("ann", ["all"])
    wide, narrow, reports = await gw.client(user="ann"), User("ann").within("finding"), gw.gateway.reports
    await gw.listed()

    async def everything():
        usage = [await reports.usage(narrow, UsageQuery("7d", by)) for by in ("server", "tool", "person")]
        usage.append(await reports.usage(narrow, UsageQuery("7d", server="wiki")))
        logs = [await reports.logs(narrow, "7d", None, server, 50) for server in (None, "wiki")]
        return usage, logs, await reports.savings(narrow, "7d"), reports.inventory(narrow)

    for own_calls in (0, 1):
        before = await everything()
        assert [usage.total.calls for usage in before[0]] == [own_calls] * 4
        assert [len(logs.groups[2].latest) for logs in before[1]] == [own_calls] * 2
        for name in ("vault__find", "wiki__fail", "vault__fnid", "wiki__fnid", "nosuch__x"):
            await wide.call("call_tool", name=name)
        await wide.search(server="vault")
        await wide.call("run_script", code='await call("vault__purge")')
        gw.gateway.audit.record(AuditRecord("sign-in", "connect", "ok", "ann", server="vault"))
        assert await everything() == before
        await wide.call("wiki__find")
    assert "vault" not in str([before, await reports.health(narrow, probe=True)])
    with pytest.raises(ReportError, match=r"no such server\.$"):
        await reports.usage(narrow, UsageQuery(server="vault"))


async def test_a_misspelt_name_is_refused_and_one_that_is_idle_or_removed_is_not(gateway, cleanup):
    gw = await gateway({"wiki": wiki(), "off": wiki(disabled=True)}, team=True, **ON)
    gw.key("root", admin=True)
    root, ann = await gw.client(user="root"), await gw.client(user="ann")
    gw.gateway.audit.record(AuditRecord("call", "tools/call", "ok", "leaver", server="retired"))

    for client in (root, ann):
        for name in ("dashboard__usage", "dashboard__logs"):
            assert "no such server. Did you mean 'wiki'?" in await client.failure(name, server="wikki")
    assert "no such person. Did you mean 'ann'?" in await root.failure("dashboard__usage", person="anne")
    known = [{"server": "off"}, {"person": "ann"}, {"server": "retired"}, {"person": "leaver"}]
    assert [(await report(root, "usage", **query))["total"]["calls"] for query in known] == [0, 0, 1, 1]

    page = await (await Console.of(gw, cleanup, "root")).get("/admin/usage?server=wikki")
    assert page.status == 400
    assert re.search(r'no such server.*href="/admin/usage">Show all calls', page.html, re.DOTALL)
