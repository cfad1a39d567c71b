"""A script's calls pass the same steps as direct ones."""

import json
import re

import pytest
from mcp import Client
from mcp.types import ElicitResult

from tests.support.clients import ANSWERS_ALL, ERAS, text_of
from tests.support.scripted import text, tool
from tests.support.scripting import failure, output
from tests.support.upstreams import child

READS = {"annotations": {"readOnlyHint": True}}
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
FORM = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {"n": {"type": "string"}}}}
VALUES = {
    "structured": ({**text("ignored"), "structuredContent": {"a": 1}}, {"a": 1}),
    "json": (text([1, {"b": None}]), [1, {"b": None}]),
    "prose": (text("3 issues: größe"), "3 issues: größe"),
    "empty": ({"content": []}, ""),
    "two-blocks": ({"content": text("one")["content"] + text("two")["content"]}, "one\ntwo"),
    "json_in_json": (text({"body": '{"c": 1}'}), {"body": '{"c": 1}'}),
    "huge_id": (text({"id": 2**70 + 1}), {"id": 2**70 + 1}),
    "half_an_emoji": (text(r'["a\ud83d", "\ud83d\ude00", "\\ud83d"]'), ["a", "😀", r"\ud83d"]),
    "source_code": (text(r'x = "\ud83d"'), r'x = "\ud83d"'),
    "infinity": (text("Infinity"), "Infinity"),
    "commit": (text("12e4567"), "12e4567"),
    "picture": ({"content": [IMAGE]}, [IMAGE]),
    "get-user": (text("dash"), "dash"),
    "get_user": (text("underscore"), "underscore"),
}


async def test_a_call_gives_the_structured_content_or_the_text_as_json_or_the_text(gateway):
    results = {name: result for name, (result, _) in VALUES.items()}
    client = await (await gateway({"s": child({"tools": [*map(tool, VALUES)], "results": results})})).client()
    code = f"{{name: await call('s__' + name) for name in {list(VALUES)}}}"
    assert json.loads(await output(client, code)) == {name: value for name, (_, value) in VALUES.items()}


async def test_every_kind_of_failure_can_be_caught(gateway):
    script = {
        "tools": [tool("sad"), tool("broken"), tool("typed", {"n": {"type": "integer"}})],
        "results": {"sad": {**text("No such issue"), "isError": True}},
        "errors": {"broken": {"code": -32603, "message": "It broke"}},
    }
    client = await (await gateway({"s": child(script), "down": {"command": "false"}})).client()
    code = """
names = ["s__sad", "s__broken", "s__typed", "s__sadd", "down__x", "run_script"]
waits = [call(name, {"n": "many"}) for name in names]
[str(each) for each in await asyncio.gather(*waits, return_exceptions=True)]
"""
    causes = [
        "s__sad: No such issue",
        "It broke",
        "Bad arguments",
        "s__sad",
        "down",
        "Use run_script outside",
    ]
    for said, cause in zip(json.loads(await output(client, code)), causes, strict=True):
        assert cause in said


BIG = 'call("s__big", {"size": %d})'
GATHERED = {
    "await asyncio.gather()": [],
    f"await asyncio.gather({BIG % 2}, {BIG % 1})": ["xx", "x"],
    f"async def twice(): return await {BIG % 1} * 2\nawait asyncio.gather(twice(), {BIG % 3})": ["xx", "xxx"],
    f"await asyncio.gather(asyncio.gather({BIG % 1}, {BIG % 2}), {BIG % 3})": [["x", "xx"], "xxx"],
    f"same = {BIG % 1}\nawait asyncio.gather(same, same)": ["x", "x"],
    # The first error does not wait for the other calls.
    'try: await asyncio.gather(call("s__hold"), call("s__x"))\nexcept Exception: pass\n[1]': [1],
}


async def test_gather_works_as_in_python(gateway):
    client = await (await gateway({"s": child()})).client()
    for code, value in GATHERED.items():
        assert json.loads((await output(client, code)).splitlines()[-1]) == value, code


async def test_arguments_arrive_checked_and_as_json(gateway):
    typed = tool("echo", {"n": {"type": "integer"}})
    client = await (await gateway({"s": child({"tools": [typed]})})).client()
    given = '{"n": "7", "day": datetime.date(2026, 1, 2), "ids": {1}, "text": "größe\\n", "ok": true}'
    arrived = json.loads(await output(client, f'(await call("s__echo", {given}))["params"]["arguments"]'))
    assert arrived == {"n": 7, "day": "2026-01-02", "ids": [1], "text": "größe\n", "ok": True}


async def test_the_read_script_runs_nothing_that_may_write(gateway, upstream):
    server = await upstream(tools=[tool("look", **READS), tool("edit")])
    client = await (await gateway({"s": server.entry()})).client()
    assert await output(client, 'len(await call("s__look")) > 0', "run_read_script") == "true"
    said = await failure(client, 'await call("s__edit")', "run_read_script")
    assert "did not run. Use run_script.\nNo write ran." in said
    for name in ("call_tool", "run_script"):
        arguments = {"name": "s__edit", "code": 'await call("s__edit")'}
        await failure(client, f"await call({name!r}, {arguments})", "run_read_script")
    assert await server.latest.seen("edit", 0) == []


async def test_each_call_has_an_audit_row_that_names_its_parent(gateway):
    gw = await gateway({"s": child()}, team=True, access={"*": {"allow": ["*"], "deny": ["s__exit"]}})
    code = 'await call("s__big", {"size": 500})\ntry: await call("s__exit")\nexcept Exception: pass\n"done"'
    await output(await gw.client(user="ann"), code)
    rows = {row["target"]: row for row in await gw.audit(kind="call")}
    script = rows.pop("run_script")
    assert (script["parent_id"], script["inner_bytes"]) == (None, 500)
    assert script["detail"] == "writes that ran: 1 of s__big"
    assert {name: (row["user"], row["outcome"], row["parent_id"]) for name, row in rows.items()} == {
        "big": ("ann", "ok", script["call_id"]),
        "exit": ("ann", "refused", script["call_id"]),
    }
    assert script["call_id"]


async def test_each_call_counts_against_the_rate_limit(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry()}, team=True, limits={"callsPerMinute": 4})
    said = await failure(await gw.client(user="ann"), 'for _ in range(9): await call("s__echo")')
    assert "callsPerMinute" in said
    assert len(await server.latest.seen("echo")) == 3


async def test_a_result_comes_whole_and_the_output_is_cut_and_kept(gateway):
    gw = await gateway({"s": child()}, team=True, maxResultTokens=300)
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    assert await output(ann, 'len(await call("s__big", {"size": 90_000}))') == "90000"

    cut = await output(ann, 'print(await call("s__big", {"size": 9_000}))')
    assert len(cut) <= 1_200
    read = f'len(await call("read_result", {{"id": "{re.search("[0-9a-f]{12}", cut)[0]}"}}))'
    assert await output(ann, read, "run_read_script") == "9001"
    assert "no result with this id" in await failure(bob, read)
    gw.reload({"s": child()}, maxResultTokens=300, access={"*": {"allow": ["*"], "deny": ["s__big"]}})
    assert "no result with this id" in await failure(ann, read)


@pytest.mark.parametrize("texts", [[], ["300 rows"], "same"])
async def test_a_script_reads_the_kept_result_of_a_direct_call_as_it_would_have_got_it(gateway, texts):
    rows = {"rows": [{"id": n, "title": f"Row {n}"} for n in range(300)]}
    blocks = [text(each)["content"][0] for each in ([rows] if texts == "same" else texts)]
    script = {"tools": [tool("rows")], "results": {"rows": {"content": blocks, "structuredContent": rows}}}
    client = await (await gateway({"s": child(script)}, maxResultTokens=300)).client()
    kept = re.search("[0-9a-f]{12}", text_of(await client.call("s__rows")))[0]
    assert (
        await output(client, f'await call("read_result", {{"id": "{kept}"}}) == await call("s__rows")')
        == "true"
    )


@pytest.mark.parametrize("server_era", ERAS)
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_servers_questions_reach_the_person_and_nothing_runs_twice(
    gateway, upstream, mode, server_era
):
    server, names = await upstream(era=server_era), iter(["Ann", "Bob"])
    gw = await gateway({"s": server.entry()})

    async def answer(context, params):
        return ElicitResult(action="accept", content={"n": next(names)})

    questions = [{"method": "elicitation/create", "params": FORM}] * 2
    code = f"""
await call("s__echo")
[each["result"]["content"]["n"] for each in await call("s__ask", {{"questions": {questions}}})]
"""
    async with Client(f"{gw.url}/mcp", mode=mode, elicitation_callback=answer) as client:
        result = await client.call_tool("run_script", {"code": code})
    assert result.content[0].text == '["Ann","Bob"]'
    assert len(await server.latest.seen("echo")) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_server_that_needs_connecting_stops_the_script_with_the_link(gateway, era):
    gw = await gateway({"s": child(), "mine": child(env={"K": "${user:K}"})})
    stubborn = 'try: await call("mine__echo")\nexcept BaseException: pass\nawait call("s__exit")'
    said = await failure(await gw.client(era), stubborn)
    assert f"{gw.url}/connect/mine" in said
    assert "No write ran." in said

    # A client that opens links repeats the call by itself, so it is not asked to once something is written.
    client = await gw.client(era, capabilities=ANSWERS_ALL)
    asked = await client.reply("tools/call", {"name": "run_script", "arguments": {"code": stubborn}})
    assert re.search(r'"url": "[^"]*/connect/mine', json.dumps(asked))
    said = await failure(client, f'await call("s__echo")\n{stubborn}')
    assert f"{gw.url}/connect/mine" in said
    assert "Ran:\n- s__echo {}" in said
    assert await gw.audit(target="exit") == []
