"""The manual's commands run, its examples load, its links lead somewhere, and its defaults are real."""

import asyncio
import inspect
import json
import os
import re
import shlex
import sys
from pathlib import Path

import jsonschema_rs
import pytest
import typer
from pydantic.alias_generators import to_camel

from gateway.app import Gateway
from gateway.cli.main import app
from gateway.config import Limits, load_config
from gateway.config.json_schema import json_schema
from gateway.config.schema import ScriptsConfig
from tests.gateway.cli.conftest import cli  # noqa: F401
from tests.support.scripted import tool
from tests.support.upstreams import child

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(text):
    """The arguments of each `toolbooth` line, up to a pipe or a redirection."""
    lines = re.findall(r"^toolbooth (.*?)(?: [|>] .*)?$", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("example", [block for page in PAGES for block in blocks(page, "jsonc?")], ids=len)
def test_a_configuration_example_loads(example, tmp_path):
    (tmp_path / "example.json").write_text(example)
    assert load_config(tmp_path / "example.json").warnings == ()
    jsonschema_rs.validate(json_schema(), json.loads(re.sub(r"(?m)(^| )//.*", "", example)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_in_the_manual_exists(page):
    spans = re.findall(r"`(toolbooth [^`]+)`", page.read_text())
    for words in commands("\n".join([*blocks(page, "sh"), *spans])):
        command = typer.main.get_command(app)
        while words and hasattr(command, "commands") and words[0].islower() and words[0][0] != "-":
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        ours = words[: words.index("--")] if "--" in words else words
        assert {word for word in ours if re.match(r"--?[a-z]", word)} <= {*options, "--help"}


def test_the_commands_page_names_every_command():
    named = set(
        re.findall(r"(?:`|^toolbooth |^## |, )([a-z]+)", (ROOT / "docs/commands.md").read_text(), re.M)
    )
    assert set(typer.main.get_command(app).commands) <= named


@pytest.fixture
def memory(cli, tmp_path, monkeypatch):  # noqa: F811
    """The manual's memory server as a stand-in, which `npx` starts too. The project has a client's file."""
    entry = child({"tools": [tool(name) for name in ("read_graph", "search_nodes", "open_nodes")]})
    (npx := tmp_path / "npx").write_text(
        f"#!/bin/sh\nexec {shlex.join([entry['command'], *entry['args']])}\n"
    )
    npx.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"mine": child()}}))
    cli.files["project"].write_text('{"toolSearch": {"model": "keyword"}}')
    return entry


async def test_the_quick_start_works_as_written(cli, memory, process):  # noqa: F811
    before, after = map(commands, blocks(ROOT / "README.md", "sh")[:2])
    process.folder = Path.cwd()
    checked = [(await asyncio.to_thread(cli, *words)).stdout for words in before[:-1]][-1]
    assert re.search(r"mine +ok", checked)
    await process.launch(*before[-1], "--port", "0")
    process.url = url = (await process.says(r"serving at (\S+)"))[1]
    outputs = [(await cli.beside(process, *words)).stdout for words in after]
    assert "memory__read_graph" in outputs[0]
    assert '"read_graph"' in outputs[1]
    assert url in outputs[2]


RUNNABLE = [
    pytest.param(commands(block), id=f"{name}-{number}")
    for name in ("commands", "clients", "troubleshooting", "team")
    for number, block in enumerate(blocks(ROOT / "docs" / f"{name}.md", "sh"))
    if commands(block)
]


@pytest.mark.parametrize("block", RUNNABLE)
async def test_a_block_of_commands_runs(cli, memory, gateway, monkeypatch, block):  # noqa: F811
    # `check` would try the example URLs that `add` has saved.
    assert not {"add", "check"} <= {words[0] for words in block}
    gw = await gateway({"memory": memory})
    monkeypatch.setenv("TOOLBOOTH_URL", gw.url)
    cli("add", "memory", "--", "npx")
    for words in block:
        assert (await asyncio.to_thread(cli, *words)).output


def test_links_lead_to_files_and_the_readme_lists_every_page():
    linked = {
        page: {
            (page.parent / target).resolve() for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
        }
        for page in PAGES
    }
    assert [target for targets in linked.values() for target in targets if not target.exists()] == []
    assert linked[PAGES[0]] >= {page.resolve() for page in PAGES[1:]}


@pytest.mark.parametrize(("page", "section"), [("limits.md", Limits), ("scripts.md", ScriptsConfig)])
def test_a_page_of_limits_has_the_real_defaults(page, section):
    stated = dict(re.findall(r"^\| `(\w+)` \| `(\w+)` \|", (ROOT / "docs" / page).read_text(), re.MULTILINE))
    assert stated == {to_camel(key): json.dumps(value) for key, value in section() if value}


async def test_the_example_server_works(gateway):
    [source] = blocks(ROOT / "docs" / "upstreams.md", "python")
    client = await (await gateway({"tasks": {"command": sys.executable, "args": ["-c", source]}})).client()
    assert (await client.call("call_read_tool", name="tasks__list_tasks"))["structuredContent"] == {
        "result": []
    }


def test_the_diagram_of_a_call_has_the_real_steps_in_their_order():
    drawn = re.findall(
        r"^  [│▼] [│▲]  (\S+) +(\S+)", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    listed = re.findall(
        r"^ {12}(?:\W*partial\()?([a-z_.]+),", inspect.getsource(Gateway._steps), re.MULTILINE
    )
    assert [step for step, _ in drawn] == [*listed, "forward"]
    for step, file in drawn:
        assert f"def {step.rpartition('.')[2]}(" in (ROOT / "gateway/pipeline/steps" / file).read_text()
