import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from gateway.upstream.sandbox import kernel
from tests.support.clients import text_of
from tests.support.landlock import needs_sandbox

PROBE = Path(__file__).parents[3] / "support" / "probe.py"
REFUSED = ({"error": "EACCES"}, {"error": "EPERM"}, {"error": "EXDEV"})


@pytest.fixture
def probe(tmp_path):
    """`probe(**entry)` is the entry of the probe server, which lies in a folder of its own."""
    needs_sandbox()
    (tmp_path / "program").mkdir()
    script = shutil.copy(PROBE, tmp_path / "program")
    return lambda **entry: {"command": sys.executable, "args": ["-S", script], **entry}


@pytest.fixture
def on_kernel(monkeypatch):
    """`on_kernel(abi)` makes the gateway use no more of Landlock than that version has."""

    def pretend(abi):
        if needs_sandbox() < abi:
            pytest.skip(f"this kernel has no Landlock ABI {abi}")
        monkeypatch.setattr(kernel, "this_kernel", lambda: kernel.Kernel(abi))

    return pretend


async def prober(gw, user=None, server="p"):
    """Gives `await attempt(what, *args)`."""
    client = await gw.client(user=user)

    async def attempt(what, *args):
        plain = [os.fspath(arg) if isinstance(arg, Path) else arg for arg in args]
        return json.loads(text_of(await client.call(f"{server}__attempt", what=what, args=plain)))

    return attempt


async def why_down(gw, server="p", user=None):
    return await (await gw.client(user=user)).failure(f"{server}__attempt", what="self", args=[])
