import json

from tests.support.upstreams import child


async def test_each_line_is_json_and_a_calls_line_has_the_id_of_its_response(process):
    gw = await process.start({"s": child()}, environ={"TOOLBOOTH_LOG_FORMAT": "json"})
    client, ids = await gw.client(), []
    for given in ("from-the-proxy", 'not "fit" for a log', None):
        call = {"name": "s__none", "arguments": {"q": "private"}}
        ids.append(
            (await client.start("tools/call", call, {"x-request-id": given})).http.headers["x-request-id"]
        )
    await gw.stop()

    lines = [json.loads(line) for line in gw.output.splitlines()]
    assert [(line["requestId"], line["server"]) for line in lines if "outcome" in line] == [
        (each, "s") for each in ids
    ]
    assert (ids[0], len(set(ids)), "fit" in ids[1], "private" in gw.output) == (
        "from-the-proxy",
        3,
        False,
        False,
    )
