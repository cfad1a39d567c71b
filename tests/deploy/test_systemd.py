"""The unit, read by systemd's offline tools, and its commands run without systemd."""

import asyncio
import re
import shlex
import subprocess

import pytest

from tests.deploy.files import DEPLOY, output_of, replace_once, seconds_to_stop
from tests.support import needs
from tests.support.launching import TOOLBOOTH

UNIT = DEPLOY / "systemd" / "toolbooth.service"
CONFIG_FILE = DEPLOY / "systemd" / "toolbooth.json"


def values(key):
    return re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)


@pytest.fixture
def analyze():
    return needs.program("systemd-analyze", "it comes with systemd")


def test_systemd_finds_nothing_to_remark_on(analyze, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(replace_once(UNIT.read_text(), {"/opt/toolbooth/bin/toolbooth": TOOLBOOTH}))
    done = subprocess.run([analyze, "verify", "--man=no", unit], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]) == (0, [])


def test_its_exposure_is_low(analyze):
    said = output_of(analyze, "security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", said)[1]) <= 2


def test_it_allows_the_calls_that_set_a_sandbox_up(analyze):
    allowed, waiting = set(), " ".join(values("SystemCallFilter")).split()
    while waiting:
        allowed.add(name := waiting.pop())
        if name.startswith("@"):
            members = re.findall(r"(?m)^ +([@\w-]+)$", output_of(analyze, "syscall-filter", name))
            waiting += set(members) - allowed
    landlock = {"landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"}
    assert allowed >= {*landlock, "seccomp", "capset", "prctl"}


def test_it_waits_for_the_drain():
    assert int(*values("TimeoutStopSec")) >= seconds_to_stop(CONFIG_FILE)


async def test_its_commands_start_reload_and_stop_the_gateway(process):
    home, file = process.folder, process.folder / CONFIG_FILE.name
    environ = dict(
        pair.replace("/var/lib/toolbooth", str(home)).replace("/etc/toolbooth", str(home)).split("=", 1)
        for pair in values("Environment")
    )
    start = shlex.split(values("ExecStart")[0].replace("${LISTEN_ADDRESS}", environ["LISTEN_ADDRESS"]))[1:]

    await process.launch(*start, "--port=0", environ=environ)  # with no configuration yet
    assert await process.exit_status() == int(*values("RestartPreventExitStatus"))

    no_model = {'"mcpServers"': '"toolSearch": {"model": "keyword"}, "mcpServers"'}
    file.write_text(replace_once(CONFIG_FILE.read_text(), no_model))
    await process.launch(*start, "--port=0", environ=environ)
    await process.says("serving at http://127.0.0.1")
    reload = shlex.split(values("ExecReload")[0].replace("$MAINPID", str(process.process.pid)))
    await asyncio.to_thread(output_of, *reload)
    await process.says("Reloaded")
    process.process.terminate()
    assert await process.exit_status() == 0
    assert (home / "data" / "toolbooth.db").exists()
