"""The command as a whole."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from gateway import __version__
from gateway.cli.main import app
from tests.support.launching import TOOLBOOTH


def test_version(cli):
    assert cli("--version").stdout == f"toolbooth {__version__}\n"


def test_a_command_takes_the_common_options_that_it_does_not_use(cli):
    assert cli.json("list", "--data-dir", "unused") == []
    assert cli.json("key", "list", "--config", "unused.json") == []
    assert not os.path.lexists("unused")


def test_no_help_imports_the_server_the_model_or_the_config():
    code = """
import sys, typer
from gateway.cli.main import app
for name in ["", *typer.main.get_command(app).commands]:
    app([*name.split(), "--help"], standalone_mode=False)
heavy = {"mcp", "uvicorn", "index", "sqlalchemy", "aiohttp", "gateway.config"}
sys.exit(str(heavy & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-I", "-c", code], capture_output=True).stderr == b"set()\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("imp", ["import"]), ("get ", ["wiki"]), ("setup cu", ["cursor"]), ("add --preset sl", ["slack"])],
)
def test_the_shell_completes_commands_servers_clients_and_presets(cli, typed, offered):
    servers = {name: {"command": "x"} for name in ("wiki", "$(touch ran)")}
    cli.files["project"].write_text(json.dumps({"mcpServers": servers}))
    asked = {
        "_TOOLBOOTH_COMPLETE": "complete_bash",
        "COMP_WORDS": f"toolbooth {typed}",
        "COMP_CWORD": str(typed.count(" ") + 1),
    }
    assert CliRunner().invoke(app, env=asked, prog_name="toolbooth").stdout.split() == offered


def test_an_output_that_lacks_a_names_letters_still_prints_it(cli):
    cli("add", "議事録", "--", "x")
    listed = subprocess.check_output([TOOLBOOTH, "list"], env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert b"\\u8b70" in listed


def test_a_working_folder_that_is_gone_gives_no_traceback(cli):
    run = subprocess.run(
        ["sh", "-c", 'rmdir "$PWD" && exec "$0" list', TOOLBOOTH], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
