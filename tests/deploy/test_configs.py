import pytest

from gateway.config import load_config
from gateway.server import check_exposure
from tests.deploy.files import DEPLOY


@pytest.mark.parametrize("folder", ["compose/config", "kubernetes", "systemd"])
def test_an_example_loads_and_may_listen_on_every_address(folder):
    config = load_config(DEPLOY / folder / "toolbooth.json")
    check_exposure(config, "0.0.0.0")
    assert (config.warnings, config.auth.enabled, config.auth.secrets()) == ((), True, set())
    assert (config.sandbox.read, config.sandbox.write) == ((), ())
