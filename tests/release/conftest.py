import pytest

from tests.gateway.cli.conftest import cli  # noqa: F401
from tests.release.releases import RELEASES
from tests.release.stage import Stage


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
async def stage(cli, monkeypatch, gateway, cleanup, tmp_path):  # noqa: F811
    return await Stage(gateway, cleanup, tmp_path, monkeypatch).start()
