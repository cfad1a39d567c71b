import logging

import pytest

from tests.gateway.access.oauth_server.sso.visits import Visit
from tests.support.providers import GitHubStandIn, OidcStandIn
from tests.support.signin import untimed_rechecks  # noqa: F401


@pytest.fixture
async def oidc(cleanup):
    cleanup.push_async_callback((provider := await OidcStandIn().start()).stop)
    return provider


@pytest.fixture
async def github(cleanup):
    cleanup.push_async_callback((provider := await GitHubStandIn().start()).stop)
    return provider


@pytest.fixture
def arrive(gateway, oauth_client, oidc, github, caplog):
    caplog.set_level(logging.DEBUG, "gateway")  # as --verbose does

    async def start(servers=None, settings=None, **entries):
        auth = {"oidc": oidc.entry(), "github": github.entry(), **entries}
        gw = await gateway(servers or {}, auth=auth, **(settings or {}))
        return Visit(gw, await oauth_client(gw), (oidc, github), caplog)

    return start
