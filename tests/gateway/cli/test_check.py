"""`toolbooth check`, on children and loopback servers that have each kind of fault."""

import json
import socket
import sys
from contextlib import closing

from aiohttp import web

from gateway.access.audit.records import AuditRecord, as_row
from gateway.store import open_store
from gateway.store.audit import AuditFilter
from tests.support.harness import is_gone
from tests.support.scripted import tool
from tests.support.upstreams import child


def write(cli, servers, **settings):
    cli.files["project"].write_text(json.dumps({"mcpServers": servers, **settings}))


async def test_each_fault_is_named_with_what_to_do(process, upstream, website):
    good, locked = await upstream(), await upstream()

    async def refuse(request):
        return web.Response(status=401, headers={"www-authenticate": "Bearer"})

    locked.intercept = refuse
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        cases = {
            "good": (good.entry(), "ok", "tools (http, 2025-11-25)"),
            "off": (child(disabled=True), "disabled", ""),
            "missing": ({"command": "no-such-program"}, "failed", "was not found: install it"),
            "unset": (
                child(env={"K": "${NOT_SET_ANYWHERE}"}),
                "failed",
                "NOT_SET_ANYWHERE is not set. Set it",
            ),
            "crash": (
                {
                    "command": sys.executable,
                    "args": ["-c", "exit('bad key hunter2')"],
                    "env": {"KEY": "hunter2"},
                },
                "failed",
                "(stderr: bad key ***). Run its command by hand",
            ),
            "silent": (
                child({"ignore": ["initialize", "server/discover"]}, startupTimeout=1000),
                "failed",
                'within 1 s of starting. If it is only slow to start, raise its "startupTimeout"',
            ),
            "unlisted": (
                child({"errors": {"tools/list": {"code": 1, "message": "no licence"}}}),
                "failed",
                "could not be listed: no licence",
            ),
            "token": (
                locked.entry(headers={"Authorization": "Bearer hunter2"}),
                "failed",
                "headers. The token is wrong",
            ),
            "account": (locked.entry(), "unconnected", "run: toolbooth connect account"),
            "personal": (child(env={"K": "${user:K}"}), "unconnected", "needs a personal secret: K"),
            "transport": ({**good.entry("sse"), "type": "http"}, "failed", 'Set "type": "sse"'),
            "path": ({"url": good.entry()["url"] + "x"}, "failed", "usually ends in /mcp"),
            "tls": ({"url": website.url.replace("site.test", "127.0.0.1")}, "failed", "in SSL_CERT_FILE"),
            "no-tls": ({"url": good.entry()["url"].replace("http:", "https:")}, "failed", "write http://"),
            "down": (
                {"url": f"http://127.0.0.1:{not_listening.getsockname()[1]}/mcp"},
                "failed",
                "Connection refused. Check that it is running",
            ),
        }
        process.write({name: entry for name, (entry, _, _) in cases.items()})
        status, out, err = await process.command("check", "--json", "--config", process.file)

    assert (status, err) == (1, "")
    assert "hunter2" not in out
    verdicts = {verdict["name"]: verdict for verdict in json.loads(out)["servers"]}
    assert {name: verdict["state"] for name, verdict in verdicts.items()} == {
        n: c[1] for n, c in cases.items()
    }
    for name, (_, _, said) in cases.items():
        assert said in "{detail} {fix}".format_map(verdicts[name])


def test_a_server_that_only_needs_connecting_is_no_fault_and_no_child_is_left(cli, tmp_path):
    script = child()["args"][2]
    code = "import os, runpy; open('pid', 'w').write(str(os.getpid()))"
    code += f"; runpy.run_path({script!r}, None, '__main__')"
    servers = {
        "s": {"command": sys.executable, "args": ["-c", code, "{}"]},
        "mine": child(env={"K": "${user:K}"}),
        "other": {"command": "no-such-program"},
    }
    write(cli, servers)
    result = cli("check", "s", "mine")
    assert "toolbooth connect mine" in result.stdout
    assert "No faults" in result.stderr
    assert is_gone(int((tmp_path / "project" / "pid").read_text()))


def test_without_connecting_it_validates_and_finds_unset_variables(cli):
    write(cli, {"a": {"command": "no-such-program"}, "b": {"command": "${NOT_SET_ANYWHERE}"}})
    answer = cli.json("check", "--no-connect", status=1)
    assert [verdict["state"] for verdict in answer["servers"]] == ["valid", "failed"]
    assert "no server 'c'" in cli("check", "c", status=1).stderr


def test_it_says_why_the_script_tools_are_not_listed(cli, without_monty):
    write(cli, {"s": child()})
    assert "pydantic-monty cannot be imported" in cli("check", "--no-connect").output
    write(cli, {"s": child()}, scripts={"enabled": False})
    assert "monty" not in cli("check", "--no-connect").output


def test_a_configuration_that_serve_would_refuse_is_refused(cli):
    write(cli, {"a": {"comand": "x"}})
    assert "line 1" in cli("check", status=2).stderr
    write(cli, {}, publicUrl="https://mcp.example.com")
    assert "not a loopback address" in cli("check", status=2).stderr


def test_it_deletes_nothing_from_an_audit_trail_that_another_configuration_keeps(cli, tmp_path):
    write(cli, {"s": child()})
    with closing(open_store(tmp_path / "data", None)) as store:
        store.audit.add([{**as_row(AuditRecord("call", "tools/call")), "time": 1.0}])
        cli("check", "--data-dir", tmp_path / "data")
        assert len(store.audit.latest(AuditFilter(), 9)) == 1


async def test_a_server_with_no_read_only_tool_gets_a_line_to_review(process):
    script = {"tools": [tool("get_issue"), tool("close_issue")]}
    servers = {"bare": child(script), "reviewed": child(script, readOnlyTools=["get_*"])}
    (file := process.folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    status, _, said = await process.command("check", "--config", file)
    assert (status, said.count("marks no tool read-only"), "bare marks" in said) == (0, 1, True)
    assert '  "readOnlyTools": ["get_issue"]' in said.splitlines()


async def test_a_rule_or_a_hook_that_would_never_apply_is_named(process):
    rules = {
        "get_*": {"arguments": {"onwer": {"const": "a"}, "repo": {}}},
        "clse_issue": {"approval": "self"},
    }
    script = {"tools": [tool("get_issue", {"owner": {}, "repo": {}}), tool("close_issue")]}
    hooks = [{"url": "http://127.0.0.1:1/", "tools": ["s__get_*", "t__*", "s__put_*"]}]
    settings = {"mcpServers": {"s": child(script, toolRules=rules)}, "hooks": hooks}
    (file := process.folder / "servers.json").write_text(json.dumps(settings))
    assert json.loads((await process.command("check", "--json", "--config", file))[1])["warnings"] == [
        "hooks: 't__*' matches no configured server.",
        "mcpServers.s.toolRules: 'clse_issue' matches none of its tools. Did you mean 'close_issue'?",
        "mcpServers.s.toolRules: 'get_*' limits 'onwer', which none of its tools has. Did you mean 'owner'?",
        "hooks: 's__put_*' matches no tool.",
    ]
