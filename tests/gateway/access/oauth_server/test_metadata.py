import re

import pytest

from tests.support.signin import bearer

PUBLIC = "https://gw.example/team"
ROUTES = ["/mcp", "/mcp/names", "/mcp/full", "/mcp/servers/no%20such"]
WELL_KNOWN = "/.well-known/oauth-protected-resource"


async def document(gw, path):
    response = await gw.http.get(
        gw.url + path, headers={"host": "localhost:1", "x-forwarded-host": "evil.example"}
    )
    assert response.status == 200, path
    return await response.json()


@pytest.mark.parametrize("route", ROUTES)
async def test_every_route_challenges_and_has_its_metadata_under_the_public_url(gateway, route):
    gw = await gateway({}, team=True, publicUrl=PUBLIC)
    for path in (route, f"/team{route}/"):
        for method in ("POST", "GET", "DELETE"):
            response = await gw.http.request(method, gw.url + path, headers={"host": "gw.example"})
            challenge = f'Bearer resource_metadata="https://gw.example{WELL_KNOWN}/team{route}", scope="mcp"'
            assert (response.status, response.headers["www-authenticate"]) == (401, challenge)
    for path in (f"{WELL_KNOWN}/team{route}", f"/team{WELL_KNOWN}{route}"):
        found = await document(gw, path)
        assert (found["resource"], found["authorization_servers"]) == (PUBLIC + route, [PUBLIC])
        assert found["scopes_supported"] == ["mcp"]


async def test_the_server_metadata_has_only_public_urls_and_what_clients_look_for(gateway):
    gw = await gateway({}, team=True, publicUrl=PUBLIC)
    assert (await document(gw, WELL_KNOWN))["resource"] == f"{PUBLIC}/mcp"
    found = await document(gw, "/.well-known/oauth-authorization-server/team")
    assert found == await document(gw, "/team/.well-known/oauth-authorization-server")
    assert found["issuer"] == PUBLIC
    endpoints = [value for key, value in found.items() if key.endswith("_endpoint")]
    assert [url.startswith(f"{PUBLIC}/oauth/") for url in endpoints] == [True] * 4
    assert found["code_challenge_methods_supported"] == ["S256"]
    assert "none" in found["token_endpoint_auth_methods_supported"]
    assert (
        found["client_id_metadata_document_supported"]
        is found["authorization_response_iss_parameter_supported"]
        is True
    )
    gw.reload({}, publicUrl=PUBLIC, auth={"advertiseIss": False})
    assert (await document(gw, "/.well-known/oauth-authorization-server"))[
        "authorization_response_iss_parameter_supported"
    ] is False


async def test_without_sign_in_there_is_nothing_to_discover(gateway):
    gw = await gateway({})
    for path in (WELL_KNOWN, "/.well-known/oauth-authorization-server", "/oauth/authorize"):
        assert (await gw.http.get(gw.url + path)).status == 404


async def test_only_a_well_formed_token_in_the_header_counts(gw):
    key = gw.key("ann")
    for query, headers, status, error in [
        ("", {"authorization": f"bEaReR {key}"}, 200, None),
        (f"?access_token={key}", {}, 401, None),
        ("", {"authorization": f"Basic {key}", "x-user": "ann", "cookie": f"toolbooth={key}"}, 401, None),
        ("", bearer(key[:-1]), 401, "invalid_token"),
        ("", bearer("eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbm4ifQ."), 401, "invalid_token"),
        ("", {"authorization": "Bearer"}, 400, "invalid_request"),
        ("", bearer(f"{key} {key}"), 400, "invalid_request"),
    ]:
        response = await (await gw.client(path=f"/mcp{query}", headers=headers)).start("tools/list")
        found = re.search(r'error="(\w+)"', response.http.headers.get("www-authenticate", ""))
        assert (response.status, found and found[1]) == (status, error)
        assert key[:-1] not in await response.http.text()
