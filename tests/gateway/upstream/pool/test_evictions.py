"""Ending a session in recent use is logged, counted and shown."""

from tests.support.harness import until
from tests.support.signin import bearer


async def crowd(gateway, upstream):
    """Three people use a pool of two. Returns the metrics, and an admin's and a member's warnings."""
    gw = await gateway({"s": (await upstream()).entry()}, team=True, limits={"maxConnections": 2})
    admin = bearer(gw.key("root", admin=True))
    for user in ("ann", "bob", "cy"):
        await (await gw.client(user=user)).value("s__echo")
        await until(lambda: not any(each.busy for each in gw.gateway.pool.connections()))

    async def warnings(headers):
        return (await (await gw.http.get(f"{gw.url}/api/status", headers=headers)).json())["warnings"]

    metrics = await (await gw.http.get(f"{gw.url}/metrics", headers=admin)).text()
    return metrics, await warnings(admin), await warnings(bearer(gw.key("ann")))


async def test_the_log_the_metrics_and_the_status_tell_of_it(gateway, upstream, caplog):
    metrics, [for_admin], [for_member] = await crowd(gateway, upstream)
    assert 'toolbooth_upstream_evictions_total{limit="limits.maxConnections",server="s"} 1.0' in metrics
    assert "1 session in recent use was ended to make room. Raise limits.maxConnections." in caplog.text
    ended = "1 session in recent use was ended to make room in the last hour."
    assert for_admin == f"{ended} Raise limits.maxConnections."
    assert for_member == f"{ended} Ask an admin to raise limits.maxConnections."


async def test_a_session_that_has_long_been_unused_is_not_reported(gateway, upstream, monkeypatch, caplog):
    monkeypatch.setattr("gateway.upstream.pool.supervisor.RECENT_SECONDS", 0)
    metrics, for_admin, _ = await crowd(gateway, upstream)
    assert ("evictions_total{" in metrics, for_admin, "make room" in caplog.text) == (False, [], False)
