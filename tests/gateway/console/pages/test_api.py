from gateway import IMPLEMENTATION
from tests.support.dashboards import CRASHES
from tests.support.signin import bearer
from tests.support.upstreams import child


async def test_status_tells_of_the_servers_that_the_caller_may_use(gateway):
    servers = {"ok": child(), "bad": CRASHES, "own": child(env={"T": "${user:T}"}), "hidden": child()}
    gw = await gateway(servers, team=True, access={"*": {"allow": ["*"], "deny": ["hidden__*"]}})
    assert (await gw.http.get(gw.url + "/api/status")).status == 401

    status = await (await gw.http.get(gw.url + "/api/status", headers=bearer(gw.key("ann")))).json()

    bad, ok, own = status.pop("servers")
    assert status == {
        "version": IMPLEMENTATION["version"],
        "search": "keyword",
        "user": "ann",
        "warnings": [],
    }
    assert ok.pop("tools") > 0
    assert ok == {"name": "ok", "state": "up", "transport": "stdio", "problem": None, "connectUrl": None}
    assert bad["state"] == "down"
    assert "is down" in bad["problem"]
    assert "last words" not in bad["problem"]
    assert own["state"] == "unconnected"
    assert own["connectUrl"].startswith(f"{gw.url}/connect/own?for=")
