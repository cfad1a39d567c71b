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
