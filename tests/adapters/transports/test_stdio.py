"""Child processes, seen through a gateway."""

import json
import os
import re
import shlex
import time

import psutil
import pytest

from adapters.client import handshake
from adapters.transports import stdio
from adapters.transports.processes import ProcessTree
from tests.support.harness import is_gone, until
from tests.support.upstreams import child


def behind_a_launcher(script=None):
    """An entry whose server is a child of the process that we start, as with npx."""
    entry = child(script)
    return {"command": "sh", "args": ["-c", shlex.join([entry["command"], *entry["args"]]) + "; true"]}


async def test_a_child_gets_its_own_env_and_none_of_the_gateways(gateway, monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLBOOTH_SECRET_KEY", "k" * 40)
    monkeypatch.setenv("OTHER_TOKEN", "someone else's")
    (tmp_path / "gateway" / "work").mkdir(parents=True)
    (tmp_path / "gateway" / ".env").write_text("MINE=from dotenv\nNOT_MINE=x\n")
    gw = await gateway({"s": child(env={"TOKEN": "${MINE}"}, cwd="work")}, environ=dict(os.environ))
    seen = await (await gw.client()).value("s__process")
    assert seen["env"]["TOKEN"] == "from dotenv"
    network = {name for name in os.environ if re.search("(?i)proxy$|_ca_|^ssl_cert|cafile", name)}
    assert seen["env"].keys() - network <= {
        "TOKEN",
        "HOME",
        "LOGNAME",
        "PATH",
        "SHELL",
        "TERM",
        "USER",
        "LC_CTYPE",
    }
    assert seen["cwd"] == str((tmp_path / "gateway" / "work").resolve())


@pytest.mark.parametrize(
    "junk", ["Debug: not JSON\n", "\xff\xfe\n", "working...", '{"level":"info"}\n', "[1]\r\n\n"]
)
async def test_junk_on_stdout_is_skipped(gateway, junk):
    client = await (await gateway({"s": child({"junk": junk})})).client()
    assert (await client.value("s__echo", n=1))["params"]["arguments"] == {"n": 1}


@pytest.mark.parametrize("script", [{"ignore": ["server/discover"]}, {"exit_on": "server/discover"}])
async def test_a_legacy_server_that_cannot_take_the_probe_still_connects(gateway, monkeypatch, script):
    monkeypatch.setattr(handshake, "PROBE_PATIENCE_SECONDS", 0.2)
    gw = await gateway({"s": child(script)})
    assert gw.gateway.pool.connections()[0].status().revision == "2025-11-25"


async def test_a_modern_server_that_starts_slowly_is_still_found_modern(gateway, monkeypatch):
    monkeypatch.setattr(handshake, "PROBE_PATIENCE_SECONDS", 0.001)
    gw = await gateway({"s": child({"era": "modern"})})
    assert gw.gateway.pool.connections()[0].status().revision == "2026-07-28"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "the command no-such-program was not found"),
        ({"command": "npx thing --key=k"}, 'npx … (put its arguments in "args") was not found'),
        ({"command": "/no/such/program"}, "cannot be started"),
        ({"command": "sh", "cwd": "/no/such/folder"}, "is not a folder"),
        ({"command": "sh", "args": ["${NOT_SET}"]}, "NOT_SET"),
        ({"command": "sh", "args": ["-c", "echo 'no licence' >&2; exit 7"]}, "status 7 (stderr: no licence)"),
        ({"command": "cat"}, "refused the handshake"),
    ],
)
async def test_a_server_that_cannot_start_says_why(gateway, entry, cause):
    failure = await (await (await gateway({"s": entry})).client()).failure("call_tool", name="s__anything")
    assert failure.startswith('The server "s" is down')
    assert cause in failure


async def test_the_tail_of_stderr_is_kept_without_its_secrets(gateway, caplog):
    noisy = 'seq 5000 >&2; printf "\\033[31mbad token $TOKEN\\n" >&2; exit 1'
    gw = await gateway(
        {"s": {"command": "sh", "args": ["-c", noisy], "env": {"TOKEN": "${T}"}}},
        environ={"T": "ghp_0123456789"},
    )
    assert gw.gateway.pool.connections()[0].status().stderr[-2:] == ["5000", "bad token ***"]
    assert "ghp_" not in caplog.text + await (await gw.client()).failure("s__x")


@pytest.mark.parametrize("ending", ["shutdown", "removal"])
async def test_no_descendant_is_left_behind(gateway, ending):
    gw = await gateway({"s": behind_a_launcher()})
    client = await gw.client()
    server = (await client.value("s__process"))["pid"]
    pids = [server, psutil.Process(server).ppid(), await client.value("s__spawn")]
    pids.append(await client.value("s__spawn", detached=True))
    assert os.getpgid(server) == pids[1] != os.getpgrp()
    if ending == "shutdown":
        await gw.stop()
    else:
        gw.reload({})
        await until(lambda: all(map(is_gone, pids)))
    assert all(map(is_gone, pids))


@pytest.mark.parametrize("killed", ["server", "launcher"])
async def test_a_crash_takes_the_whole_group_with_it(gateway, killed):
    client = await (await gateway({"s": behind_a_launcher()})).client()
    server, helper = psutil.Process((await client.value("s__process"))["pid"]), await client.value("s__spawn")
    (server if killed == "server" else server.parent()).kill()
    await until(lambda: is_gone(server.pid) and is_gone(helper))
    assert (await client.value("s__process"))["pid"] != server.pid


async def test_a_child_that_hangs_at_start_is_ended_at_shutdown(gateway, tmp_path):
    note = tmp_path / "pid"
    stubborn = f"trap '' TERM; echo $$ > {shlex.quote(str(note))}; exec sleep 100"
    gw = await gateway({"s": {"command": "sh", "args": ["-c", stubborn]}}, wait=False)
    pid = json.loads(await until(lambda: note.exists() and note.read_text()))
    await gw.stop()
    assert is_gone(pid)


async def test_a_crash_also_takes_a_descendant_that_left_the_group(gateway, monkeypatch):
    surveyed, survey = [], ProcessTree.survey
    monkeypatch.setattr(
        ProcessTree, "survey", lambda tree, since: (survey(tree, since), surveyed.append(since))
    )
    monkeypatch.setattr(stdio, "_SURVEY_SECONDS", 0)
    client = await (await gateway({"s": child()})).client()
    browser, started = await client.value("s__spawn", detached=True), time.monotonic()
    await client.call("s__echo")
    await until(lambda: surveyed and surveyed[-1] > started)
    await client.call("s__exit")
    await until(lambda: is_gone(browser))


async def test_a_variable_that_is_not_utf8_still_reaches_the_child(gateway):
    gw = await gateway({"s": child(env={"NAME": "${NAME}"})}, environ={"NAME": "caf\udce9"})
    assert (await (await gw.client()).value("s__process"))["env"]["NAME"] == "caf\udce9"
