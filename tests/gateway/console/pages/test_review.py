import asyncio

from tests.support.dashboards import Console
from tests.support.oversight import relist
from tests.support.scripted import tool


async def test_accepting_twice_is_as_once_and_accepting_late_shows_what_waits(gateway, upstream):
    up = await upstream(era="modern", tools=[tool("get")])
    gw = await (await gateway({"s": up.entry()}, team=True)).listed()
    gw.key("root", admin=True)
    root = await Console.of(gw, gw.stack, "root")

    async def version_with(name):
        await relist(gw, up, [tool("get"), tool(name)])
        return (await root.text("/admin/review")).partition("Version ")[2].split()[0]

    old, new = await version_with("first"), await version_with("second")
    late = await root.post("/admin/review/accept", server="s", version=old)
    assert (late.status, f"Version {new}" in await late.text()) == (409, True)

    clicks = [root.post("/admin/review/accept", server="s", version=new) for _ in range(2)]
    answers = [(answer.status, answer.headers.get("location")) for answer in await asyncio.gather(*clicks)]
    assert answers == [(303, "/admin/review?done=accepted")] * 2
    assert len(await gw.audit(action="review accept")) == 1


async def test_a_version_counts_as_accepted_only_until_another_is(gateway, upstream):
    up = await upstream(era="modern", tools=[tool("get")])
    gw = await gateway({"s": up.entry()}, team=True)
    gw.key("root", admin=True)
    console, versions = await Console.of(gw, gw.stack, "root"), []

    async def accept(version):
        return (await console.post("/admin/review/accept", server="s", version=version)).status

    assert await accept("") == 409
    for name in ("first", "second"):
        await relist(gw, up, [tool(name)])
        versions.append((await console.text("/admin/review")).partition("Version ")[2].split()[0])
        assert await accept(versions[-1]) == 303
    assert [await accept(version) for version in versions] == [409, 303]
