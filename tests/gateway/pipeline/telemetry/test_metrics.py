import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.signin import bearer
from tests.support.upstreams import child

TOKEN = "scraping-token"


async def samples(gw):
    text = await (await gw.http.get(f"{gw.url}/metrics")).text()
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def test_calls_are_counted_under_labels_that_no_client_can_add_to(gateway):
    gw = await gateway({"s": child()})
    client = await gw.client()
    await client.call("s__echo")
    held = await client.start_call("s__hold")

    async def ask_for_nonsense(n):
        for name in (f"s__none{n}", f"none{n}__echo"):
            await client.reply("tools/call", {"name": name})
        await client.reply(f"method{n}")
        return await samples(gw)

    first, second = await ask_for_nonsense(1), await ask_for_nonsense(2)
    assert first.keys() == second.keys()
    expected = {
        ("toolbooth_calls_total", "tools/call", "ok", "s"): 1,
        ("toolbooth_calls_total", "tools/call", "invalid", ""): 2,
        ("toolbooth_call_duration_seconds_count", "s"): 3,
        ("toolbooth_upstream_connections", "s", "up"): 1,
        ("toolbooth_calls_in_flight",): 1,
    }
    assert second.items() >= expected.items()
    held.close()


@pytest.mark.parametrize("token", [TOKEN, ""])
async def test_only_admins_and_the_token_may_read_them(gateway, token):
    gw = await gateway({}, team=True, environ={"TOOLBOOTH_METRICS_TOKEN": token})
    gw.key("root")
    gw.gateway.store.users.change("root", admin=True)
    credentials = ({}, bearer(""), bearer(gw.key("ann")), bearer(gw.key("root")), bearer(TOKEN))
    statuses = [
        (await gw.http.get(f"{gw.url}/metrics", headers={"host": "10.1.2.3:8765", **c})).status
        for c in credentials
    ]
    assert statuses == [401, 401, 401, 200, 200 if token else 401]


async def test_under_a_foreign_name_only_the_probes_answer(gateway):
    gw = await gateway({})
    paths = ("/healthz", "/readyz", "/metrics", "/mcp", "/")
    statuses = [
        (await gw.http.get(gw.url + path, headers={"host": "rebound.example"})).status for path in paths
    ]
    assert statuses == [200, 200, 401, 421, 421]
