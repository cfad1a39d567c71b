import json
from pathlib import Path

import pytest

from gateway.config import expand_server
from gateway.config.importing import read_for_import
from gateway.config.source import Source


@pytest.mark.parametrize(
    ("command", "args", "expected"),
    [
        ("python", ["~/start.py", "~", "--db=~/a", "~\\a"], ["@/start.py", "@", "--db=@/a", "@\\a"]),
        ("node", ["$HOME/a", "%UserProfile%\\a"], ["@/a", "@\\a"]),
        ("bash", ["~/start.sh"], ["@/start.sh"]),
        (
            "docker",
            ["run", "-v", "~/a:/a", "-e", "B=~/b", "~/c"],
            ["run", "-v", "@/a:/a", "-e", "B=~/b", "~/c"],
        ),
        ("npx", ["pkg@~1.2", "~1.2", "~ann/a", "https://example.com/?a=~/b", "$HOMEPAGE"], None),
        ("/bin/bash", ["-lc", "~/start.sh"], None),
        ("ssh", ["host", "~/start.sh"], None),
    ],
)
def test_import_rewrites_what_a_load_warns_of(load, command, args, expected):
    file = {"mcpServers": {"s": {"command": command, "args": args}}}
    [entry] = read_for_import(Source(Path("mcp.json"), json.dumps(file))).entries
    rewritten = [arg.replace("@", "${userHome}") for arg in expected] if expected else args
    assert entry.keys["args"] == rewritten

    config = load(file)
    assert config.servers["s"].args == tuple(args)
    named = [
        position for position in range(len(args)) if f"s.args[{position}]: has ~" in str(config.warnings)
    ]
    assert named == [position for position, arg in enumerate(args) if arg != rewritten[position]]


def test_the_same_goes_for_env(load):
    file = {
        "mcpServers": {"s": {"command": "x", "env": {"DB": "~/a", "PATH": "/bin:~/bin", "TO": "host:~/a"}}}
    }
    [entry] = read_for_import(Source(Path("mcp.json"), json.dumps(file))).entries
    home = Path.home()
    assert expand_server(entry.server, {}).env == {
        "DB": f"{home}/a",
        "PATH": f"/bin:{home}/bin",
        "TO": "host:~/a",
    }
    assert [warning.split(": ")[1] for warning in load(file).warnings] == [
        "mcpServers.s.env.DB",
        "mcpServers.s.env.PATH",
    ]


def test_a_variable_that_the_gateway_expands_draws_no_warning(load):
    assert (
        load({"mcpServers": {"s": {"command": "x", "args": ["$HOME/a"], "bareVariables": True}}}).warnings
        == ()
    )
