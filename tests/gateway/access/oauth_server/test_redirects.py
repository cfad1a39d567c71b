import pytest

from gateway.access.oauth_server.redirects import is_acceptable, is_registered, with_parameters

CURSOR = [
    "cursor://anysphere.cursor-mcp/oauth/callback",
    "https://www.cursor.com/agents/mcp/oauth/callback",
    "http://localhost:8787/callback",
]


@pytest.mark.parametrize(
    ("registered", "asked"),
    [
        *((CURSOR, uri) for uri in CURSOR),
        (["http://localhost/callback"], "http://localhost:51234/callback"),
        (["http://127.0.0.1/callback"], "http://127.0.0.1:51234/callback"),
        (["http://127.0.0.1:33418/", "https://vscode.dev/redirect"], "http://127.0.0.1:40000/"),
        (["http://[::1]/cb"], "http://[::1]:9/cb"),
        (["https://claude.ai/api/mcp/auth_callback"], "https://claude.com/api/mcp/auth_callback"),
        (["https://chatgpt.com/connector/oauth/a_B-1"], "https://chatgpt.com/connector/oauth/a_B-1"),
    ],
)
def test_what_the_known_clients_send_is_accepted(registered, asked):
    assert all(map(is_acceptable, registered))
    assert is_registered(asked, registered)


@pytest.mark.parametrize(
    "asked",
    [
        "https://app.example/cb/",
        "https://app.example/cb?x=1",
        "https://app.example/cb/../other",
        "https://app.example:444/cb",
        "https://app.example.evil.example/cb",
        "http://localhost:9/other",
        "http://127.0.0.1:9/cb",
        "http://localhost:9@evil.example/cb",
    ],
)
def test_anything_else_must_match_exactly(asked):
    assert not is_registered(asked, ["https://app.example/cb", "http://localhost/cb"])


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        "data:text/html,x",
        "cursor://other/cb",
        "http://app.example/cb",
        "http://localhost.evil.example/cb",
        "http://evil.example\\@localhost/cb",
        "https://claude.ai@evil.example/cb",
        "https://app.example/cb#x",
        "https://app.example/cb\n",
        "https://\u0430pp.example/cb",
        "//app.example/cb",
        5,
    ],
)
def test_what_could_mislead_a_browser_or_a_person_is_not_acceptable(uri):
    assert not is_acceptable(uri)


def test_a_redirect_keeps_its_own_query():
    assert (
        with_parameters("https://a.example/?x=1", {"state": "a&b", "code": None})
        == "https://a.example/?x=1&state=a%26b"
    )
