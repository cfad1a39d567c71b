"""What to type or paste into each major client so that it uses the gateway."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

NAME = "toolbooth"

_DEFAULT, _FULL = "/mcp", "/mcp/full"
_WHY = {
    _DEFAULT: "It gets tool names only, and searches for the definitions.",
    _FULL: "It defers definitions by itself, so it gets them all and you can approve tools one by one.",
}


@dataclass(frozen=True)
class ClientSetup:
    """One client's setup: `snippet` goes in `where`, `why` explains `route`, and `then` is the next step."""

    id: str
    title: str
    route: str
    why: str
    where: str
    language: Literal["sh", "json", "text"]
    snippet: str
    then: str = ""


def instructions(
    base_url: str, sign_in: bool, launch: Sequence[str] = (NAME, "serve", "--stdio")
) -> list[ClientSetup]:
    """Return each client's setup. `launch` starts a gateway, for a client that cannot reach a local URL."""
    base = base_url.rstrip("/")
    default, full = base + _DEFAULT, base + _FULL

    def to_sign_in(how: str) -> str:
        return f"To sign in, {how}." if sign_in else ""

    def by_command(id: str, title: str, route: str, command: str, how: str) -> ClientSetup:
        line = f"{command} {shlex.quote(base + route)}"
        return ClientSetup(
            id, title, route, _WHY[route], "Run this in a terminal", "sh", line, to_sign_in(how)
        )

    def by_file(id: str, title: str, route: str, file: str, entry: str, how: str) -> ClientSetup:
        where = f"Merge this into {file}"
        return ClientSetup(id, title, route, _WHY[route], where, "json", entry, to_sign_in(how))

    return [
        by_command(
            "claude-code",
            "Claude Code",
            _FULL,
            f"claude mcp add --scope user --transport http {NAME}",
            f"run /mcp in Claude Code and choose {NAME}",
        ),
        _connector("claude-desktop", "Claude Desktop", default, sign_in)
        if sign_in
        else ClientSetup(
            "claude-desktop",
            "Claude Desktop",
            _DEFAULT,
            "It cannot reach a URL on your machine, so it starts a gateway of its own.",
            "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config)",
            "json",
            _entry("mcpServers", command=launch[0], args=list(launch[1:])),
            "Restart Claude Desktop.",
        ),
        _connector("claude-web", "Claude on the web", default, sign_in),
        by_file(
            "cursor",
            "Cursor",
            _FULL,
            "~/.cursor/mcp.json",
            _entry("mcpServers", url=full),
            f"choose Connect beside {NAME} in Cursor's MCP settings",
        ),
        by_file(
            "vscode",
            "VS Code",
            _DEFAULT,
            '.vscode/mcp.json, or the file that "MCP: Open User Configuration" opens',
            _entry("servers", type="http", url=default),
            "start the server and allow VS Code to authenticate",
        ),
        by_command("codex", "Codex", _FULL, f"codex mcp add {NAME} --url", f"run: codex mcp login {NAME}"),
        by_command(
            "gemini",
            "Gemini CLI",
            _DEFAULT,
            f"gemini mcp add --scope user --transport http {NAME}",
            f"run /mcp auth {NAME} in Gemini CLI",
        ),
        by_file(
            "windsurf",
            "Windsurf",
            _DEFAULT,
            "~/.codeium/windsurf/mcp_config.json",
            _entry("mcpServers", serverUrl=default),
            "refresh the MCP servers and follow the page that opens",
        ),
        by_file(
            "cline",
            "Cline",
            _DEFAULT,
            "cline_mcp_settings.json (MCP Servers, Configure)",
            _entry("mcpServers", type="streamableHttp", url=default),
            f"choose Authenticate under {NAME}",
        ),
        _connector("chatgpt", "ChatGPT", default, sign_in),
    ]


def _entry(root: str, **keys: object) -> str:
    return json.dumps({root: {NAME: keys}}, indent=2, ensure_ascii=False)


def _connector(id: str, title: str, url: str, sign_in: bool) -> ClientSetup:
    """Return the setup of a hosted client, which connects from its vendor's servers."""
    where = (
        "Turn on developer mode in the settings, and create an app with OAuth and this URL"
        if id == "chatgpt"
        else "In Settings, Connectors, add a custom connector with this URL"
    )
    then = (
        "Sign in on the page that opens."
        if sign_in and url.startswith("https://")
        else f'{title} connects from the internet, so first give the gateway "auth" and an https "publicUrl".'
    )
    return ClientSetup(id, title, _DEFAULT, _WHY[_DEFAULT], where, "text", url, then)
