import pytest
from aiohttp import web

from gateway.console.alerts import PER_MINUTE
from tests.support.harness import until
from tests.support.oversight import page_in, relist
from tests.support.scripted import tool

SECRET = "sixteen letters or more"


async def test_a_waiting_call_is_announced_once_without_its_arguments_and_retried(
    gateway, upstream, receiver
):
    statuses = [503]
    receiver.answer = lambda _: web.Response(status=statuses.pop() if statuses else 200, text="ok")
    servers = {"s": (await upstream(era="modern")).entry(toolRules={"*": {"approval": ["leads"]}})}
    gw = await gateway(servers, team=True, alerts={"url": receiver.url, "secret": SECRET})
    ann = await gw.client(user="ann")
    for _ in range(2):
        page = page_in(await ann.failure("s__echo", text="private words"))
    needs = "It needs approval from `a member of leads other than ann`"
    text = f"`ann` wants to run `echo` on `s`. {needs}: {gw.url}{page}"
    assert [await receiver.next(), await receiver.next()] == [{"text": text}] * 2
    assert receiver.is_signed_with(SECRET.encode())
    for number in range(PER_MINUTE + 5):
        await ann.failure("s__echo", number=number)
    await gw.stop()
    assert len(receiver.messages) < 1 + PER_MINUTE + 5


async def test_a_changed_definition_is_announced_and_its_name_stays_text(gateway, upstream, receiver):
    up = await upstream(era="modern", tools=[tool("get")])
    gw = await gateway({"s": up.entry()}, alerts={"url": receiver.url})
    await relist(gw, up, [tool("get"), tool("`<!channel>\n@all")])
    said = "`s` has changed its definitions: `new: '&lt;!channel&gt;\\n@all`."
    assert await receiver.next() == {"text": f"{said} Review them at {gw.url}/admin/review"}


async def test_one_replica_says_that_a_server_stays_down_and_that_it_is_back(
    gateway, upstream, receiver, database
):
    up = await upstream(era="modern")
    await up.stop()
    settings = {
        "alerts": {"url": receiver.url, "downAfter": 200},
        "environ": database | {"TOOLBOOTH_SECRET_KEY": "k" * 32},
    }
    both = [await gateway({"s": up.entry()}, **settings) for _ in range(2)]
    assert (await receiver.next())["text"].startswith("`s` is down.")
    await until(lambda: all(gw.gateway._alerts.down for gw in both))
    await up.start()
    assert await receiver.next() == {"text": "`s` is up again."}
    for gw in both:
        await gw.stop()
    assert len(receiver.messages) == 2


@pytest.mark.parametrize("needs_accounts", [False, True])
async def test_a_server_that_fails_behind_open_connections_is_announced(
    gateway, upstream, guarded, connect, receiver, needs_accounts
):
    up = await (guarded() if needs_accounts else upstream(tools=[tool("whoami")]))
    gw = await gateway({"s": up.entry()}, team=True, alerts={"url": receiver.url, "downAfter": 50})
    if needs_accounts:
        await connect(gw, "ann")
    ann = await gw.client(user="ann")
    assert not (await ann.call("s__whoami")).get("isError")

    async def bad_gateway(request):
        return web.Response(status=502) if request.method == "POST" else None

    working, up.intercept = up.intercept, bad_gateway
    await ann.failure("s__whoami")
    assert (await receiver.next())["text"].startswith("`s` is down.")
    up.intercept = working
    assert await receiver.next() == {"text": "`s` is up again."}
