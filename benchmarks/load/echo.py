"""A cheap MCP server of both eras. As a program it speaks stdio, and `echo_web` puts it on HTTP.

With an argument, the program lives on for so many seconds after its input has ended.
"""

import random
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Raw, Struct, json

MODERN, LEGACY = "2026-07-28", "2025-11-25"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SLOW_SECONDS = 0.05

VERBS = ["create", "list", "update", "delete", "search", "export", "archive", "assign", "approve", "merge"]
NOUNS = ["issue", "invoice", "page", "branch", "alert", "contact", "meeting", "dataset", "release", "order"]
_TRAITS = ["recent", "shared", "private", "overdue", "draft", "failed", "starred", "linked", "signed", "open"]


class Row(Struct):
    id: int
    name: str
    score: float
    ok: bool


@cache
def rows() -> list[Row]:
    """1 MB as JSON."""
    return [Row(n, f"row-{n:08}", n + 0.5, True) for n in range(16_500)]


@cache
def _encoded_rows() -> Raw:
    return Raw(json.encode({"rows": rows()}))


def tool(name: str, description: str, **more: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": {"text": {"type": "string"}, **more}, "required": ["text"]}
    return {"name": name, "description": description, "inputSchema": schema}


_TOOLS = [
    tool("echo", "Returns the text."),
    tool("rows", "Returns the text, and a table."),
    tool("slow", "Reports progress, and returns the text a moment later."),
]


def made_up_tools(server: str, count: int) -> list[dict[str, Any]]:
    """Each is about 900 bytes and unlike any other, so that none shares an embedding. All of them echo."""
    choose = random.Random(server).choice

    def phrase() -> str:
        return f"{choose(VERBS)} the {choose(_TRAITS)} {choose(NOUNS)} of a {choose(NOUNS)}"

    def made_up(number: int) -> dict[str, Any]:
        options = {f"option_{n}": {"type": "string", "description": f"How to {phrase()}."} for n in range(6)}
        description = f"Use it to {phrase()}, or to {phrase()}. It can also {phrase()} and {phrase()}."
        return tool(f"{choose(VERBS)}_{choose(NOUNS)}_{number}", description, **options)

    return [_TOOLS[0], *map(made_up, range(1, count))]


@cache
def _encoded_tools(server: str, count: int) -> Raw:
    return Raw(json.encode(made_up_tools(server, count)))


def answers(data: bytes, server: str = "", tools: int = 0) -> Iterator[bytes]:
    """The messages to send back, `SLOW_SECONDS` apart. With `tools`, it lists so many made-up ones."""
    message = json.decode(data)
    if "id" not in message:
        return
    method, params = message["method"], message.get("params") or {}
    meta, info = params.get("_meta") or {}, {"name": "echo", "version": "1"}
    result: dict[str, Any] = {}
    if method == "tools/call":
        result = {"content": [{"type": "text", "text": params["arguments"]["text"]}], "isError": False}
        if params["name"] == "rows":
            result["structuredContent"] = _encoded_rows()
        elif params["name"] == "slow":
            progress = {"progressToken": meta["progressToken"], "progress": 1}
            yield json.encode({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress})
    elif method == "tools/list":
        result = {"tools": _encoded_tools(server, tools) if tools else _TOOLS}
    elif method == "initialize":
        result = {"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "server/discover":
        result = {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}
    elif method != "ping":
        error = {"code": -32601, "message": "Method not found"}
        yield json.encode({"jsonrpc": "2.0", "id": message["id"], "error": error})
        return
    if VERSION_KEY in meta:
        result["resultType"] = "complete"
        if method != "tools/call":
            result |= {"ttlMs": 0, "cacheScope": "public"}
    yield json.encode({"jsonrpc": "2.0", "id": message["id"], "result": result})


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        for position, answer in enumerate(answers(line)):
            if position:
                time.sleep(SLOW_SECONDS)
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.buffer.flush()
    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
