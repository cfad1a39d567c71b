"""What is logged when a client is refused."""

import pytest

from gateway.access.oauth_server import errors
from tests.gateway.access.oauth_server.test_clients import basic
from tests.gateway.access.oauth_server.test_documents import no_such_host


@pytest.fixture
async def gw(gateway):
    return await gateway({}, team=True, env={"resolve": no_such_host})


@pytest.fixture
def logged(caplog):
    """`await logged(request)` gives the one line that the request leaves in the log."""

    async def line_of(request):
        caplog.clear()
        await request
        [line] = [record.getMessage() for record in caplog.records if record.name == errors.__name__]
        return line

    return line_of


async def test_a_refusal_is_logged_with_the_clients_id_and_the_reason(client, logged):
    own, document = client.client_id, "https://site.test/client.json"
    for request, *expected in (
        (client.authorize(client_id="stranger"), "'stranger'", "not registered"),
        (client.authorize(client_id=document), document, client.redirect_uri, "no public address"),
        (client.authorize(redirect_uri="https://a.example/"), own, "https://a.example/", "not its own"),
        (client.authorize(state="x" * 3000), own, "state is over"),
        (client.authorize(code_challenge=None), own, "PKCE"),
        (client.authorize(resource=["a", "b"]), own, "more than once"),
        (client.redeem("code"), own, "The code is unknown"),
        (client.redeem("code", client_id="stranger"), "'stranger'", "unknown"),
        (client.redeem("code", client_id=None, headers=basic("stranger", "")), "'stranger'", "unknown"),
        (client.redeem("code", headers={"authorization": "Basic !"}), own, "malformed"),
        (client.register(redirect_uris=["app://back"]), "'Test client'", "app://back", "https or loopback"),
    ):
        line = await logged(request)
        assert [part for part in expected if part not in line] == [], line


async def test_what_a_client_sent_is_logged_as_short_text_without_secrets(gw, client, logged):
    line = await logged(client.authorize(client_id="a\nWARNING\x1b[2J\u202e%s" + "\0" * 2000))
    assert (line.isprintable(), len(line) < 600, "not registered" in line) == (True, True, True)
    assert gw.key("ann")[4:20] not in await logged(client.authorize(client_id="x" * 270 + gw.key("ann")))
    assert "hush-hush" not in await logged(client.redeem("code", client_id="x", client_secret="hush-hush"))
    assert len(await logged(client.register(redirect_uris=[[], "x" * 9000]))) < 600


async def test_a_sign_in_that_succeeds_logs_no_refusal(client, caplog):
    await client.refresh(await client.sign_in())
    assert "Refused" not in caplog.text
