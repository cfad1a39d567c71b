"""Codes, tokens, refreshing and revoking."""

import asyncio

import pytest
from sqlalchemy import func, select

from gateway.access.oauth_server import flows
from gateway.store import grants, tables
from tests.support.clock import stopped_clock
from tests.support.signin import bearer, status_with
from tests.support.upstreams import child


@pytest.fixture
async def stored(gateway, oauth_client, database):
    """A gateway and its client, on each kind of database."""
    gw = await gateway({}, team=True, environ=database)
    return gw, await oauth_client(gw)


def error_of(response):
    assert response.status in (400, 401)
    return response.data["error"]


async def test_a_token_is_its_persons_and_outlives_a_restart(gateway, oauth_client):
    gw = await gateway({"s": child()}, team=True, access={"ops": {"allow": ["*"]}})
    gw.key("ann", ["ops"])
    client = await oauth_client(gw)
    response = await client.redeem(await client.code("ann"))
    assert response.headers["cache-control"] == "no-store"
    assert response.data.items() >= {"token_type": "Bearer", "expires_in": 28800, "scope": "mcp"}.items()
    bobs = await client.sign_in("bob")
    await gw.stop()
    gw = await gateway(
        {"s": child()}, team=True, access={"ops": {"allow": ["*"]}}, port=int(gw.url.rpartition(":")[2])
    )
    await (await gw.client(headers=bearer(response.data), name="pretender")).value("s__echo")
    assert await status_with(gw, bobs, "/mcp/servers/s") == 404
    [row] = await gw.audit(target="echo")
    assert (row["user"], row["client"]) == ("ann", "Test client")


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": "é" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": "http://127.0.0.1:2/callback"}, "invalid_grant"),
        ({"client_id": "https://other.example/client.json"}, "invalid_grant"),
        ({"client_id": None}, "invalid_client"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ],
)
async def test_a_code_is_only_for_the_request_that_it_answers(client, changes, error):
    assert error_of(await client.redeem(await client.code(), **changes)) == error


async def test_other_grants_and_late_codes_are_refused(client, monkeypatch):
    assert error_of(await client.token(grant_type="client_credentials")) == "unsupported_grant_type"
    monkeypatch.setattr(flows, "CODE_SECONDS", -1)
    assert error_of(await client.redeem(await client.code())) == "invalid_grant"


async def test_a_code_works_once_and_a_replay_ends_what_it_gave(stored):
    gw, client = stored
    code = await client.code()
    assert sorted(r.status for r in await asyncio.gather(*(client.redeem(code) for _ in range(5)))) == [
        200,
        *[400] * 4,
    ]
    tokens = (await client.redeem(code := await client.code())).data
    await client.redeem(code, code_verifier="x" * 43)
    assert await status_with(gw, tokens) == 200
    assert error_of(await client.redeem(code)) == "invalid_grant"
    assert await status_with(gw, tokens) == 401


async def test_a_token_is_bound_to_its_route_and_its_gateway(gateway, oauth_client):
    gw = await gateway({"a": child(), "b": child()}, team=True)
    client, routes = await oauth_client(gw), ["/mcp", "/mcp/full", "/mcp/servers/a", "/mcp/servers/b"]
    narrow = await client.sign_in(resource=f"{gw.url}/mcp/servers/a/")
    assert [await status_with(gw, narrow, route) for route in routes] == [401, 401, 200, 401]
    assert error_of(await client.refresh(narrow, resource=f"{gw.url}/mcp")) == "invalid_target"
    code = await client.code(resource=f"{gw.url}/mcp/full")
    assert error_of(await client.redeem(code, resource=f"{gw.url}/mcp")) == "invalid_target"
    for resource in (None, f"{gw.url}/", f"{gw.url}/mcp"):
        wide = await client.sign_in(resource=resource)
        assert [await status_with(gw, wide, route) for route in routes] == [200] * 4
    same_database = await gateway({}, team=True, publicUrl="https://other.example")
    assert await status_with(same_database, wide) == 401


async def test_refresh_tokens_rotate_and_may_be_replayed_only_within_the_grace(stored):
    gw, client = stored
    first = await client.sign_in()
    twins = [response.data for response in await asyncio.gather(client.refresh(first), client.refresh(first))]
    assert len({tokens["refresh_token"] for tokens in (first, *twins)}) == 3
    assert [await status_with(gw, tokens) for tokens in twins] == [200, 200]
    gw.reload({}, auth={"refreshGrace": 0})
    latest = (await client.refresh(twins[0])).data
    assert await status_with(gw, latest) == 200
    assert error_of(await client.refresh(twins[1])) == "invalid_grant"
    assert await status_with(gw, latest) == 401
    assert error_of(await client.refresh(latest)) == "invalid_grant"
    assert [row["user"] for row in await gw.audit(action="refresh token reuse")] == ["ann"]


async def test_reuse_is_noticed_however_many_refreshes_lie_between(stored, monkeypatch):
    gw, client = stored
    monkeypatch.setattr(grants, "MAX_TOKENS_PER_GRANT", 4)
    first = latest = await client.sign_in()
    for _ in range(5):
        latest = (await client.refresh(latest)).data
    with gw.store() as store, store.database.read() as connection:
        assert (
            connection.scalar(select(func.count()).select_from(tables.tokens)) == 4 + 1
        )  # and the browser's
    assert error_of(await client.refresh(first)) == "invalid_grant"
    assert await status_with(gw, latest) == 401


async def test_tokens_are_not_interchangeable_nor_for_another_client(gw, client, oauth_client):
    tokens, other = await client.sign_in(), await oauth_client(gw)
    assert await status_with(gw, tokens["refresh_token"]) == 401
    assert error_of(await client.refresh({"refresh_token": tokens["access_token"]})) == "invalid_grant"
    assert error_of(await other.refresh(tokens)) == "invalid_grant"
    await other.post("/oauth/revoke", data={"client_id": other.client_id, "token": tokens["access_token"]})
    assert (await client.refresh(tokens)).status == 200


@pytest.mark.parametrize("which", ["access_token", "refresh_token"])
async def test_revoking_either_token_ends_the_sign_in_at_once(gw, client, which):
    tokens, kept = await client.sign_in(), await client.sign_in()
    stream = await (await gw.client("legacy", headers=bearer(tokens))).listen()
    for _ in range(2):
        assert (
            await client.post("/oauth/revoke", data={"client_id": client.client_id, "token": tokens[which]})
        ).status == 200
    assert (await status_with(gw, tokens), await status_with(gw, kept)) == (401, 200)
    assert error_of(await client.refresh(tokens)) == "invalid_grant"
    assert await stream.rest() == []


async def test_an_access_token_expires_with_its_streams_and_can_be_refreshed(gw, client):
    gw.reload({}, auth={"accessTokenLifetime": 1})
    with stopped_clock():
        tokens = await client.sign_in()
        stream = await (await gw.client(headers=bearer(tokens))).listen()
        ended = asyncio.create_task(stream.rest())
        assert (stream.status, await status_with(gw, tokens)) == (200, 200)
        await asyncio.wait([ended], timeout=0.02)
        assert not ended.done(), "the stream ended while its token was valid"
    await ended
    assert await status_with(gw, tokens) == 401
    gw.reload({})
    assert await status_with(gw, (await client.refresh(tokens)).data) == 200


async def test_sign_ins_expire_and_are_capped_and_expired_rows_go(stored, monkeypatch):
    gw, client = stored
    gw.reload({}, auth={"signInLifetime": 1, "accessTokenLifetime": 1})
    with stopped_clock(seconds_ago=1):
        tokens = await client.sign_in()
    assert error_of(await client.refresh(tokens)) == "invalid_grant"
    await gw.gateway.tidy_store()
    with gw.store() as store, store.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.tokens)) == 0
    gw.reload({})
    monkeypatch.setattr(grants, "MAX_GRANTS_PER_USER", 2)
    signed_in = [await client.sign_in() for _ in range(3)]
    assert [await status_with(gw, tokens) for tokens in signed_in] == [401, 200, 200]


async def test_a_code_is_worthless_once_its_key_is_revoked(stored):
    gw, client = stored
    tokens, code = await client.sign_in(), await client.code()
    with gw.store() as store:
        store.keys.revoke(store.keys.all()[0].id)
    assert error_of(await client.redeem(code)) == error_of(await client.refresh(tokens)) == "invalid_grant"


async def test_no_secret_is_stored_or_logged(gw, client, caplog):
    caplog.set_level("DEBUG", "gateway")
    secret = (await client.register(token_endpoint_auth_method="client_secret_post")).data["client_secret"]
    pending, code = await client.code(), await client.code()
    tokens = (await client.redeem(code, client_secret=secret)).data
    assert await status_with(gw, tokens) == 200
    assert await status_with(gw, tokens["refresh_token"]) == 401
    await gw.audit()
    kept = b"".join(file.read_bytes() for file in (gw.folder / "data").glob("*.db*")) + caplog.text.encode()
    assert b"Test client" in kept
    for each in (
        gw.key("ann"),
        secret,
        code,
        pending,
        client.verifier,
        tokens["access_token"],
        *tokens["refresh_token"].split("."),
    ):
        assert each[-30:].encode() not in kept
