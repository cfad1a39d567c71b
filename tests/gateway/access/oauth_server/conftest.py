import pytest


@pytest.fixture
async def gw(gateway):
    return await gateway({}, team=True)


@pytest.fixture
async def client(gw, oauth_client):
    return await oauth_client(gw)
