import pytest

from gateway.infra.web.urls import Urls, client_address


@pytest.mark.parametrize(
    ("resource", "route"),
    [
        ("https://GW.example:443/team/mcp/", "/mcp"),
        ("https://gw.example/team", "/mcp"),
        ("https://gw.example/team/mcp/servers/a%20b?x=1", "/mcp/servers/a b"),
        *(
            (other, None)
            for other in ("https://gw.example/mcp", "https://gw.example/", "https://gw.example/teamwork/mcp")
        ),
        *(
            (other, None)
            for other in ("http://gw.example/team/mcp", "https://gw.example:1/team/mcp", "https://[/")
        ),
        *(
            (f"https://gw.example/team{path}", None)
            for path in ("/mcp#x", "/oauth/token", "/mcp/servers/%00")
        ),
    ],
)
def test_which_route_a_resource_names(resource, route):
    assert Urls("https://gw.example/team").route_named_by(resource) == route


def test_a_route_cannot_break_out_of_the_challenge_header():
    assert Urls("https://gw.example").resource_metadata('/mcp/servers/"\r\n').endswith("/servers/%22%0D%0A")


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "address"),
    [
        ("203.0.113.9", "198.51.100.1", "203.0.113.9"),
        ("::ffff:10.0.0.1", "198.51.100.1, 203.0.113.9, 10.0.0.2", "203.0.113.9"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("10.0.0.1", "<b>", "unknown"),
        ("2001:db8::1:2", "", "2001:db8::/64"),
    ],
)
def test_the_client_is_the_nearest_hop_that_is_not_our_proxy(peer, forwarded_for, address):
    assert client_address(peer, forwarded_for, ["10.0.0.0/8"]) == address
