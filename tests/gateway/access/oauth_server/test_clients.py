"""Registration, and the authentication of clients."""

import base64

from gateway.store import clients
from tests.support.signin import REDIRECT


def basic(client_id, secret):
    return {"authorization": "Basic " + base64.b64encode(f"{client_id}:{secret}".encode()).decode()}


async def test_a_confidential_client_needs_its_secret_by_either_method(client):
    secret = (await client.register(token_endpoint_auth_method="client_secret_basic")).data["client_secret"]
    for wrong in (
        {},
        {"client_secret": "no"},
        {"headers": basic(client.client_id, "no")},
        {"headers": {"authorization": "Basic !"}},
    ):
        refused = await client.redeem("code", **wrong)
        assert (refused.status, refused.data["error"]) == (401, "invalid_client")
    for right in ({"client_secret": secret}, {"client_id": None, "headers": basic(client.client_id, secret)}):
        assert (await client.redeem(await client.code(), **right)).status == 200


async def test_what_is_not_supported_is_replaced_and_what_is_unsafe_refused(client):
    odd = {
        "token_endpoint_auth_method": ["private_key_jwt"],
        "grant_types": ["implicit"],
        "client_name": 5,
        "x": 1,
    }
    described = (await client.register(**odd)).data
    assert (described["token_endpoint_auth_method"], described["grant_types"]) == (
        "none",
        ["authorization_code", "refresh_token"],
    )
    assert "client_secret" not in described
    for uris in ([], REDIRECT, [REDIRECT, "javascript:alert(1)"], [REDIRECT] * 21):
        assert (await client.register(redirect_uris=uris)).data["error"] == "invalid_redirect_uri"
    for body, status in ((b"{", 400), (b"[]", 400), (b"[" * 30_000, 400), (b" " * 40_000, 413)):
        assert (await client.post("/oauth/register", data=body)).status == status


async def test_unused_registrations_make_room_and_expire_and_used_ones_stay(
    gateway, oauth_client, database, monkeypatch
):
    monkeypatch.setattr(clients, "MAX_UNUSED", 2)
    gw = await gateway({}, team=True, environ=database)
    used = await oauth_client(gw)
    await used.sign_in()
    unused = [await oauth_client(gw) for _ in range(3)]
    assert [(await each.authorize()).status for each in (used, *unused)] == [200, 400, 200, 200]
    monkeypatch.setattr(clients, "UNUSED_SECONDS", -1)
    assert (await (await oauth_client(gw)).authorize()).status == 400
