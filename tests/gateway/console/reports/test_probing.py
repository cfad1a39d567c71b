import logging

from aiohttp import web

from gateway.console.reports import probing
from tests.support.clients import text_of
from tests.support.dashboards import CRASHES, ON, report, wiki
from tests.support.harness import free_port


async def test_a_probe_measures_now_and_finds_a_server_that_has_gone_silent(gateway, upstream, monkeypatch):
    silent = await upstream()
    gw = await gateway({"wiki": wiki(), "silent": silent.entry(), "bad": CRASHES}, team=True, **ON)
    silent.script["ignore"] = ["ping"]
    monkeypatch.setattr(probing, "PATIENCE_SECONDS", 1.0)

    servers = (await report(await gw.client(user="ann"), "health", probe=True))["servers"]

    found = {each["name"]: (each["state"], each["latencyMs"] is not None) for each in servers}
    assert found == {
        "bad": ("down", False),
        "dashboard": ("up", True),
        "silent": ("down", False),
        "wiki": ("up", True),
    }
    assert "last words" not in str(servers)
    assert "ann" not in {each.owner for each in gw.gateway.pool.connections()}


async def test_any_answer_to_a_ping_is_a_sign_of_life(gateway, upstream):
    def answering(status, body="", kind="application/json"):
        async def intercept(request):
            if request.method != "POST" or (message := await request.json())["method"] != "ping":
                return None
            text = body and f'{{"jsonrpc":"2.0","id":{message["id"]},"result":{body}}}'
            return web.Response(status=status, text=text, content_type=kind)

        return intercept

    answers = {
        "pong": answering(200, '"pong"'),
        "list": answering(200, "[]"),
        "empty": answering(200, kind="text/event-stream"),
        "bare": answering(400),
        "lost": answering(404),
        "proxy": answering(502),
    }
    servers = {name: await upstream() for name in answers}
    gw = await gateway({name: server.entry() for name, server in servers.items()}, **ON)
    for name, server in servers.items():
        server.intercept = answers[name]

    found = (await report(await gw.client(), "health", probe=True))["servers"]

    assert [each["name"] for each in found if each["state"] != "up"] == ["proxy"]
    assert ["HTTP 502" in each["problem"] for each in found if each["name"] == "proxy"] == [True]
    assert {len(server.sessions) for server in servers.values()} == {1}


async def test_only_listed_urls_are_probed_and_none_is_shown(gateway, upstream, caplog):
    caplog.set_level(logging.INFO)
    site = await upstream()

    async def answer(request):
        return web.Response(status=int(request.path[1:]), headers={"location": "/200"})

    site.intercept, base = answer, f"http://127.0.0.1:{site.port}"
    urls = {
        "moved": f"{base}/302?k=hush",
        "broken": f"{base}/500?k=hush",
        "gone": f"http://127.0.0.1:{free_port()}/hush",
    }
    client = await (await gateway({}, dashboard={"probeUrls": urls})).client()

    assert "Only configured servers" in await client.failure(
        "dashboard__health", probe=True, server=f"{base}/200"
    )
    await client.call("dashboard__health")
    assert site.requests == []
    text = text_of(await client.call("dashboard__health", probe=True))
    assert sorted(request.path for request in site.requests) == ["/302", "/500"]
    assert "2 of 4 servers ready, 2 down" in text
    assert "broken: It answered with HTTP 500." in text
    assert "hush" not in text + "".join(r.getMessage() for r in caplog.records if "aiohttp" not in r.name)


async def test_probes_are_rationed(gateway):
    client = await (await gateway({}, **ON)).client()
    said = [text_of(await client.call("dashboard__health", probe=True)) for _ in range(15)]
    assert "Latency (now)" in said[0]
    assert "probed too often" in said[-1]
