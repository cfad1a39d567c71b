"""The `returns` line of a search hit."""

from tests.support.scripted import text, tool
from tests.support.scripting import output
from tests.support.upstreams import child

DECLARED = {"type": "object", "properties": {"total": {"type": "integer"}}}
SCRIPT = {
    "tools": [tool("typed", outputSchema=DECLARED), tool("plain"), tool("sad")],
    "results": {"plain": text([{"salary": 90_000}]), "sad": {**text({"error": "no"}), "isError": True}},
}


async def returns(client, name):
    return (await client.search(names=[f"s__{name}"]))["tools"][0].get("returns")


async def test_it_comes_from_the_schema_or_from_that_persons_own_results(gateway):
    gw = await gateway({"s": child(SCRIPT)}, team=True)
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    assert (await returns(ann, "typed"), await returns(ann, "plain")) == ("{total:int}", None)
    for name in ("s__plain", "s__sad"):
        await ann.call(name)
    assert (await returns(ann, "plain"), await returns(ann, "sad")) == ("[{salary:int}]", None)
    assert await returns(bob, "plain") is None
    await output(bob, 'await call("s__plain")')
    assert await returns(bob, "plain") == "[{salary:int}]"
    gw.reload({"s": child(SCRIPT)}, scripts={"enabled": False})
    assert (await returns(ann, "typed"), await returns(ann, "plain")) == (None, None)


async def test_a_fuller_result_fills_in_what_an_empty_one_left_open(gateway, upstream):
    results = {"plain": text({"items": []})}
    server = await upstream(tools=[tool("plain")], results=results)
    client = await (await gateway({"s": server.entry()})).client()
    await client.call("s__plain")
    assert await returns(client, "plain") == "{items:[any]}"
    for items in ([{"id": 1, "title": "The first of them"}], []):
        results["plain"] = text({"items": items})
        await client.call("s__plain")
        assert await returns(client, "plain") == "{items:[{id:int,title:str}]}"


async def test_a_tool_with_methods_has_a_shape_for_each_and_a_narrow_call_hides_no_field(gateway, upstream):
    definition, results = tool("plain", {"method": {"enum": ["get", "files", "diff"]}}), {}
    definition["inputSchema"]["required"] = ["method"]
    client = await (
        await gateway({"s": (await upstream(tools=[definition], results=results)).entry()})
    ).client()
    for arguments, value in [
        ({"method": "files", "fields": ["path"]}, [{"path": "a"}] * 99),
        ({"method": "files"}, [{"path": "a", "lines": 1}]),
        ({"method": "files", "fields": ["path"]}, [{"path": "a"}] * 999),
        ({"method": "get"}, "A title"),
        ({"method": "diff"}, "+1"),
    ]:
        results["plain"] = text(value)
        await client.call("s__plain", **arguments)
    expected = "for method=diff or method=get: str; for method=files: [{path:str,lines:int}]"
    assert await returns(client, "plain") == expected
