import html
import json
import re
import time

from gateway.access.audit.records import AuditRecord, as_row
from gateway.console.reports.trail import MOST_COUNTED
from tests.support.dashboards import CRASHES, ON, Console, report, wiki
from tests.support.scripted import tool
from tests.support.upstreams import child

LONG = "list_" + "very_" * 15 + "long"


def add_calls(gw, numbers, now):
    records = (AuditRecord("call", "tools/call", "ok", target=f"t{n}x", time=now + n // 7) for n in numbers)
    gw.gateway.store.audit.add([as_row(record) for record in records])


async def test_a_tool_is_found_by_each_of_its_names_and_failures_together(gateway, cleanup, database):
    servers = {"wiki": wiki(), "my docs": child({"tools": [tool("find"), tool(LONG)]})}
    gw = await gateway(servers, environ=database)
    client, console = await gw.client(path="/mcp/full"), await Console.of(gw, cleanup)
    [shortened] = [name for name in await client.tools() if "very" in name]
    for name in ("wiki__find", "my_docs__find", "wiki__fail", shortened):
        await client.call(name)
    await (await gw.client()).failure("call_tool", name="wiki__fnid")

    for query, count in {
        "target=wiki__find": "1 entry",
        "target=find": "2 entries",
        "target=my+docs__find": "1 entry",
        "target=my_docs__find": "1 entry",
        f"target={shortened}": "1 entry",
        "server=my_docs": "2 entries",
        "target=wiki__find&server=my_docs": "Nothing matches",
        "outcome=failed": "2 entries",
    }.items():
        assert count in await console.text(f"/admin/audit?{query}"), query
    for options in (["--tool", "wiki__fail"], ["--outcome", "failed", "--tool", "fail"]):
        _, lines, _ = await gw.command("audit", "--json", *options)
        assert [json.loads(line)["target"] for line in lines.splitlines()] == ["fail"]


async def test_a_failure_has_its_reason_for_admins_only_and_quotes_no_argument(gateway, cleanup):
    typed = child({"tools": [tool("add", {"n": {"type": "integer"}})]})
    gw = await gateway({"wiki": wiki(), "bad": CRASHES, "sums": typed}, team=True, **ON)
    gw.key("root", admin=True)
    ann = await gw.client(user="ann")
    for name in ("wiki__fail", "wiki__fnid", "bad__x", "sums__add"):
        await ann.failure("call_tool", name=name, arguments={"n": "private"})
    for user in ("ann", "gone"):
        gw.gateway.audit.record(AuditRecord("call", "tools/call", "refused", user, detail="<b>deny *"))

    root = await Console.of(gw, cleanup, "root")
    text = await root.text("/admin/audit?outcome=failed")
    reasons = [
        "reported an error",
        "Unknown tool 'wiki__fnid'",
        '"bad" is down',
        "Bad arguments for sums__add",
    ]
    assert [reason for reason in (*reasons, "<b>deny *") if reason not in text] == []
    assert [word for word in ("private", "last words", "It failed") if word in str(await gw.audit())] == []
    page = await root.get("/admin/audit?outcome=failed")
    assert set(re.findall(r'href="/admin/people/(\w+)"', page.html)) == {"ann"}
    hers = [event for group in (await report(ann, "logs"))["groups"] for event in group["latest"]]
    assert [event["detail"] for event in hers] == [None] * 5


async def test_newer_retraces_older_while_rows_arrive_and_expire(gateway, cleanup, database):
    gw, now = await gateway({}, environ=database), time.time() - 100
    add_calls(gw, range(170), now)
    console = await Console.of(gw, cleanup)

    async def shown(path):
        page = (await console.get(path)).html
        links = {text: html.unescape(to) for to, text in re.findall(r'href="([^"]*)">(Newer|Older)', page)}
        return [int(n) for n in re.findall(r">t(\d+)x<", page)], links

    pages = [await shown("/admin/audit?kind=call")]
    while "Older" in pages[-1][1]:
        pages.append(await shown(pages[-1][1]["Older"]))
    assert "170 entries" in await console.text(pages[1][1]["Older"])
    assert [await shown(links["Newer"]) for _, links in pages[1:]] == pages[:-1]

    add_calls(gw, range(170, 173), now)
    assert (await shown(pages[1][1]["Newer"]))[0] == pages[0][0]
    gw.gateway.store.audit.delete_before(now + 20)
    assert (await shown(pages[0][1]["Older"])) == (list(range(172, 139, -1)), {})
    add_calls(gw, [0] * MOST_COUNTED, now)
    assert "Over 10,000 entries" in await console.text("/admin/audit")


async def test_a_bad_filter_keeps_the_form(gateway, cleanup):
    console = await Console.of(await gateway({}), cleanup)
    page = await console.get("/admin/audit?user=ann&from=2026-02-01&to=2026-01-31")
    assert (page.status, "From is later than To" in page.html, 'value="ann"' in page.html) == (
        400,
        True,
        True,
    )
