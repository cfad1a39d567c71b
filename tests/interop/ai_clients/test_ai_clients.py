import subprocess
import sys
from pathlib import Path

import pytest

from tests.interop.ai_clients.clients import CLIENTS, PACKAGES
from tests.support import needs

pytestmark = [pytest.mark.ai_clients, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def isolated():
    """The start of a command that has only loopback, and whose processes all end with it."""
    unshare = needs.program("unshare", "it is part of util-linux")
    words = [unshare, "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    if (tried := subprocess.run([*words, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(f"this user cannot make namespaces: {tried.stderr.strip()}")
    return words


@pytest.mark.parametrize("client", CLIENTS)
def test_the_scenarios_pass(client, isolated, tmp_path):
    if not any(PACKAGES.glob(CLIENTS[client].program)):
        pytest.skip(f"{client} is not installed: run `npm ci --ignore-scripts` in tests/interop/ai_clients")
    options = ["-k", client, f"--basetemp={tmp_path}", "--tb=short"]
    command = [*isolated, sys.executable, "-m", "pytest", Path(__file__).with_name("scenarios.py"), *options]
    assert subprocess.run(command, cwd=Path(__file__).parents[3]).returncode == 0
