import pytest

from gateway.access.oauth_server.consent_page import consent_page
from gateway.access.oauth_server.flows import Flow
from gateway.config import AuthConfig
from gateway.infra.web.urls import Urls
from tests.support.signin import REDIRECT


@pytest.mark.parametrize(
    ("route", "is_named"),
    [("/mcp/sets/ops", True), ("/mcp/sets/ops/full", True), ("/mcp", False), ("/mcp/servers/ops", False)],
)
def test_the_tool_set_of_the_route_is_named(route, is_named):
    urls = Urls("https://mcp.example/team")
    flow = Flow("id", "Chat", REDIRECT, None, resource=urls.to(route))
    page = consent_page(AuthConfig(), urls, flow, "", {}, None, "", 200)
    assert (b"in the tool set <strong>ops</strong>" in page.body) == is_named
