from tests.support.dashboards import ON, WITHHOLDING, report
from tests.support.scripted import tool
from tests.support.upstreams import child


async def test_changes_are_told_to_those_who_may_use_the_tools(gateway):
    settings = {"access": WITHHOLDING, **ON}
    first = {"wiki": child({"tools": [tool("find"), tool("old")]}), "gone": child({"tools": [tool("x")]})}
    gw = await gateway(first, team=True, **settings)
    gw.key("root", admin=True)

    async def changes(user):
        told = (await report(await gw.client(user=user), "catalog"))["changes"]
        return {(change["server"], change["kind"], *change["tools"]) for change in told}

    assert await changes("root") == set()
    tools = [tool("find", description="Now better"), tool("new"), tool("purge")]
    gw.reload(
        {"wiki": child({"tools": tools}), "fresh": child({"tools": [tool("y")]}), "vault": child()},
        **settings,
    )
    await gw.listed()

    expected = {
        ("wiki", "added", "new"),
        ("wiki", "changed", "find"),
        ("wiki", "removed", "old"),
        ("fresh", "added", "y"),
    }
    assert await changes("ann") == expected
    assert await changes("root") == {*expected, ("gone", "removed", "x")}
