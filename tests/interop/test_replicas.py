"""Two `toolbooth serve` processes on PostgreSQL, behind nginx's plain round robin."""

import asyncio
import json
from collections import Counter
from types import SimpleNamespace

import aiohttp

from tests.interop.nginx import HOST, nginx
from tests.support.clients import ANSWERS_ALL, RawClient, text_of
from tests.support.guarded import approve, open_as
from tests.support.harness import Process, free_port, until
from tests.support.launching import UNFORKED
from tests.support.signin import Browser, OAuthClient, bearer
from tests.support.upstreams import child

WORKERS = 8
FORM = {"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": {"type": "object"}}}
BALANCER = """
location ~ ^/ {
    proxy_pass http://replicas;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_buffering off;
    add_header X-Replica $upstream_addr always;
}
"""


async def test_a_client_alternates_between_replicas_and_outlives_one(
    cleanup, tmp_path, postgres_url, guarded
):
    port, server = free_port(), await guarded()
    base = f"https://{HOST}:{port}"
    environ = {"TOOLBOOTH_DATABASE_URL": postgres_url, "TOOLBOOTH_SECRET_KEY": "k" * 32}
    replicas = [Process(tmp_path / name) for name in "ab"]
    for replica in replicas:
        cleanup.push_async_callback(replica.stop)
    servers = {"s": server.entry(), "kid": child()}
    await asyncio.gather(
        replicas[0].start(servers, team=True, environ=environ, publicUrl=base),
        replicas[1].start(servers, team=True, environ=environ | UNFORKED, publicUrl=base),
    )
    members = " ".join(f"server {replica.url.removeprefix('http://')};" for replica in replicas)
    site = await cleanup.enter_async_context(
        nginx(tmp_path / "nginx", port, BALANCER, f"upstream replicas {{ {members} }}")
    )
    http = await cleanup.enter_async_context(site.aiohttp_session())
    gw, browser = SimpleNamespace(url=base, http=http, key=replicas[0].key), Browser(http)

    oauth = OAuthClient(gw, browser)
    await oauth.register()
    tokens = (await oauth.refresh(await oauth.sign_in("ann"))).data
    modern, legacy = [
        await RawClient(
            http, f"{base}/mcp", era, {**ANSWERS_ALL, "elicitation": {}}, bearer(tokens), era
        ).open()
        for era in ("modern", "legacy")
    ]
    link = next(word for word in (await modern.failure("s__whoami")).split() if word.startswith(base))
    assert "is connected" in (await approve(browser, await open_as(gw, browser, link), "ann")).html
    assert [await client.value("s__whoami") for client in (modern, modern, legacy, legacy)] == ["ann"] * 4

    ask, answer = (
        {"name": "kid__ask", "arguments": {"questions": [FORM]}},
        {"action": "accept", "content": {}},
    )
    first = await modern.start("tools/call", ask)
    asked = (await first.next())["result"]
    retry = {
        "requestState": asked["requestState"],
        "inputResponses": dict.fromkeys(asked["inputRequests"], answer),
    }
    second = await modern.start("tools/call", {**ask, **retry})
    third = await legacy.start("tools/call", ask)
    fourth = await legacy.post({"jsonrpc": "2.0", "id": (await third.next())["id"], "result": answer})
    for response in (second, third):
        assert json.loads(text_of((await response.next())["result"])) == [{"result": answer}]
    went_to = [response.http.headers["x-replica"] for response in (first, second, third, fourth)]
    assert went_to[0] != went_to[1] != went_to[2] != went_to[3]

    outcomes = Counter()

    async def work(client):
        while outcomes["ann"] < 400:
            try:
                response = await client.start("tools/call", {"name": "s__whoami"})
                reply = await response.next() if response.status == 200 else None
            except aiohttp.ClientError:
                reply = None
            outcomes[json.loads(text_of(reply["result"])) if reply else "cut off"] += 1

    async with asyncio.TaskGroup() as load:
        for client in (modern, legacy) * (WORKERS // 2):
            load.create_task(work(client))
        await until(lambda: outcomes["ann"] > 100)
        replicas[0].process.kill()
    assert outcomes.pop("cut off", 0) <= WORKERS
    assert (list(outcomes), len(server.provider.authorizations)) == (["ann"], 1)
    assert (await oauth.refresh(tokens)).status == 200
