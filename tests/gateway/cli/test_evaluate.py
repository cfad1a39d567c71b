"""`eval`."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from gateway.access.audit.records import AuditRecord, as_row
from gateway.store import AuditFilter
from tests.gateway.catalog.search.test_search import SERVERS

LINES = [
    {"query": "open an issue", "relevant": "code__create_issue"},
    {"query": "the weather", "relevant": ["web/forecast", "web/retired"], "id": 7},
    {"query": "search the web for source code", "relevant": ["search"]},
    {"query": "the weather", "relevant": ["code/search"]},
]


@pytest.mark.parametrize("where", ["here", "there"])
async def test_it_scores_the_queries_and_lists_the_misses(gateway, where):
    gw = await gateway(SERVERS, team=True, access={"dev": {"allow": ["*"]}})
    file = gw.folder / "queries.jsonl"
    file.write_bytes("\r\n\r\n".join(map(json.dumps, LINES)).encode("utf-16"))
    options = ("--config", gw.file) if where == "here" else ("--url", gw.url, "--key", gw.key("ann", ["dev"]))

    status, printed, said = await gw.command("eval", file, "--json", *options)
    report = json.loads(printed or "{}")
    assert (status, report.get("hitAt1"), report.get("unknownTools")) == (0, 75, ["web/retired"]), said
    assert report["misses"] == [{"line": 7, **LINES[3], "found": ["web__forecast"]}]
    assert (report["hitAtLimit"], report["shownWithTail"], report["linesInTail"]) == (75, 100, [7])
    if where == "there":
        printed = (await gw.command("eval", file, *options))[1]
        assert all(part in printed for part in ("4 queries: hit@1 75", "shown for 100", "tail: line 7"))
        gw.reload(SERVERS, limits={"callsPerMinute": 1})
        status, _, said = await gw.command("eval", file, *options)
        assert (status, "calls a minute" in said, "Traceback" in said) == (1, True, False)


async def test_each_bad_line_is_named(process):
    (file := process.folder / "queries.jsonl").write_text(
        '{"query": "a"}\n[]\n{"relevant": "b"}\n{"query": "\\ud83d", "relevant": "b"}'
    )
    status, _, said = await process.command("eval", file)
    assert status == 2
    assert said.splitlines()[1:5] == [
        'line 1: has no "relevant" with the names of the right tools.',
        "line 2: is not a JSON object.",
        'line 3: has no "query".',
        "line 4: is not a JSON object.",
    ]


@pytest.mark.parametrize("fault", ["hangs up", "bad gateway"])
async def test_a_gateway_that_goes_away_is_reported_plainly(process, cleanup, fault):
    async def answer(request):
        if request.path == "/api/status":
            return web.json_response({})
        if fault == "hangs up":
            request.transport.abort()
        return web.Response(status=502)

    (app := web.Application()).router.add_route("*", "/{path:.*}", answer)
    server = await cleanup.enter_async_context(TestServer(app))
    (file := process.folder / "queries.jsonl").write_text(json.dumps(LINES[0]))
    status, _, said = await process.command("eval", file, "--url", f"http://127.0.0.1:{server.port}")
    assert (status, "Traceback" in said) == (1, False), said


async def test_it_deletes_no_audit_row(process):
    process.write({})
    (file := process.folder / "queries.jsonl").write_text(json.dumps(LINES[0]))
    with process.store() as store:
        store.audit.add([as_row(AuditRecord("call", "tools/call", time=1))])
        assert (await process.command("eval", file, "--config", process.file))[0] == 0
        assert len(store.audit.latest(AuditFilter(), 5)) == 1
