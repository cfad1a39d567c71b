"""`toolbooth demo`."""

import asyncio
import json
import os
import shutil
import tempfile
from pathlib import Path
from textwrap import indent
from typing import Any

from mcp import Client
from mcp.types import TextContent
from rich import box
from rich.console import Console
from rich.table import Table

from gateway.access.identity import LOCAL_USER
from gateway.app import Environment, Gateway
from gateway.catalog.lists.deferral import estimate_tokens
from gateway.catalog.lists.directory import one_line
from gateway.cli.demo.servers import NPM_SERVERS, demo_config
from gateway.cli.process import CommandFailed
from gateway.config.schema import DASHBOARD
from gateway.config.team import KEEP_EVERY_RECORD
from gateway.pipeline.scripts import why_unavailable
from gateway.server import serving
from gateway.upstream.names import SEPARATOR

_SCRIPT = """\
titles = [f"Review pull request {number}" for number in range(1, 41)]
added = await asyncio.gather(*[call("tasks__add_task", {"title": title}) for title in titles])
await asyncio.gather(*[call("tasks__complete_task", {"number": task["number"]}) for task in added[2:]])
[task["title"] for task in (await call("tasks__list_tasks"))["result"]]
"""

# No markup: much of what is printed is the servers' text.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


async def run_demo(data_dir: Path | None, port: int, *, once: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="toolbooth-demo-") as folder:
        scratch = Path(folder).resolve() / "files"
        scratch.mkdir()
        (scratch / "hello.txt").write_text("Hello from a file, through Toolbooth.\n", encoding="utf-8")
        has_node = shutil.which("npx") is not None
        config = demo_config(scratch, os.environ, with_npm=has_node)
        config = config.model_copy(update={"audit": KEEP_EVERY_RECORD})
        if not has_node:
            console.print(f"Left out, because Node.js (npx) is not installed: {', '.join(NPM_SERVERS)}.")
        console.print(f"Starting {', '.join(sorted(config.servers))}. A first run downloads what it needs.")
        # A deployment's database is not the demo's to write to.
        environ = {name: value for name, value in os.environ.items() if not name.startswith("TOOLBOOTH_")}
        env = Environment(data_dir or Path(folder) / "data", environ)
        async with serving(config, env, "127.0.0.1", port) as served:
            running = await _wait_for_servers(served.gateway)
            await _show_tokens(served.url, running)
            await _show_search_and_call(served.url, running, scratch)
            await _show_script(served.url)
            _show_how_to_connect(served.url, once=once)
            if not once:
                await asyncio.Event().wait()


async def _wait_for_servers(gateway: Gateway) -> list[str]:
    running = []
    for server in sorted(gateway.registry.specs.keys() - {DASHBOARD}):
        await gateway.refresher.before_call(LOCAL_USER.id, "tools", server)
        if failure := gateway.refresher.failure(server):
            console.print(f"Left out: {failure.text()}")
        else:
            running.append(server)
    if "tasks" not in running:
        raise CommandFailed("The demo's own server did not start.")
    await gateway.search.settled()
    return running


async def _definitions(url: str) -> list[dict[str, Any]]:
    async with Client(url) as client:
        listed = await client.list_tools()
    return [tool.model_dump(by_alias=True, exclude_none=True) for tool in listed.tools]


async def _show_tokens(url: str, servers: list[str]) -> None:
    listed = await _definitions(f"{url}/mcp")
    table = Table("Server", "Tools", "Tokens without", "Tokens with", "Listed as", box=box.SIMPLE_HEAD)
    for column in table.columns[1:4]:
        column.justify = "right"
    tools = without = in_rows = 0
    for server in servers:
        own = await _definitions(f"{url}/mcp/servers/{server}")
        whole = [tool for tool in listed if tool["name"].startswith(f"{server}__")]
        cost = estimate_tokens(whole or [{"description": " ".join(tool["name"] for tool in own)}])
        full_cost = estimate_tokens(own)
        listed_as = "definitions" if whole else "names"
        table.add_row(server, str(len(own)), f"{full_cost:,}", f"{cost:,}", listed_as)
        tools, without, in_rows = tools + len(own), without + full_cost, in_rows + cost
    total = estimate_tokens(listed)
    own_tools = sum(SEPARATOR not in tool["name"] for tool in listed)
    table.add_row("(gateway)", str(own_tools), "", f"{total - in_rows:,}", "definitions", end_section=True)
    table.add_row("Total", str(tools), f"{without:,}", f"{total:,}", "", style="bold")
    console.print(table)
    verdict = "With so few tools there is nothing to save"
    if total < without:
        verdict = f"{1 - total / without:.0%} saved"
    console.print(f"{verdict} before any work starts (tokens estimated at 4 bytes each).\n")


async def _show_search_and_call(url: str, servers: list[str], scratch: Path) -> None:
    if "filesystem" in servers:
        query, call_with = "read what is in a text file", "call_read_tool"
        call = {"name": "filesystem__read_text_file", "arguments": {"path": str(scratch / "hello.txt")}}
    else:
        query, call_with = "put something on my to-do list", "call_tool"
        call = {"name": "tasks__add_task", "arguments": {"title": "Try Toolbooth"}}
    found = json.loads(await _call(url, "search_tools", {"query": query}))
    for tool in found["tools"]:
        console.print(f"  {tool['name']:<36} {one_line(tool['description'], 60)}")
    for note in found.get("note", "").splitlines():
        console.print(f"  {one_line(note, 200)}", style="dim")
    console.print()
    for line in (await _call(url, call_with, call)).splitlines():
        console.print(f"  {line}")


async def _show_script(url: str) -> None:
    if reason := why_unavailable():
        console.print(f"\nThe script is left out, because {reason}")
        return
    console.print("\nA script makes many calls, and the model reads only what its last line gives.")
    output = await _call(url, "run_script", {"code": _SCRIPT}, shown="\n" + indent(_SCRIPT.rstrip(), "  "))
    console.print(f"  {output}")


async def _call(url: str, tool: str, arguments: dict[str, Any], shown: str = "") -> str:
    console.print(tool + (shown or f" {json.dumps(arguments)}"), style="bold")
    async with Client(f"{url}/mcp") as client:
        result = await client.call_tool(tool, arguments)
    text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise CommandFailed(text)
    return text


def _show_how_to_connect(url: str, *, once: bool) -> None:
    console.print("\nConnect a client while the gateway runs:", style="bold")
    console.print(f"  claude mcp add --transport http toolbooth {url}/mcp")
    console.print("  " + json.dumps({"mcpServers": {"toolbooth": {"type": "http", "url": f"{url}/mcp"}}}))
    console.print(f"Its console is at {url}/")
    console.print("\nRun it without --once to keep it serving." if once else "\nServing. Ctrl-C stops it.")
