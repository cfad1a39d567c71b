"""What to type or paste into each major client so that it uses the gateway."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

NAME = "toolbooth"

_DEFERS_ITSELF = "It defers definitions by itself, so it gets them all and you can approve tools one by one."
_NEEDS_DEFERRAL = "It gets tool names only, and searches for the definitions."


@dataclass(frozen=True)
class ClientSetup:
    """`snippet` goes where `where` says, `why` explains `route`, and `then` is what is left to do."""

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
    """`launch` is the command line for a client that can reach a local gateway only by starting it."""
    base = base_url.rstrip("/")
    default, full = f"{base}/mcp", f"{base}/mcp/full"

    def to_sign_in(how: str) -> str:
        return f"To sign in, {how}." if sign_in else ""

    return [
        ClientSetup(
            "claude-code",
            "Claude Code",
            "/mcp/full",
            _DEFERS_ITSELF,
            "Run this in a terminal",
            "sh",
            shlex.join(["claude", "mcp", "add", "--scope", "user", "--transport", "http", NAME, full]),
            to_sign_in(f"run /mcp in Claude Code and choose {NAME}"),
        ),
        _connector("claude-desktop", "Claude Desktop", default, sign_in)
        if sign_in
        else ClientSetup(
            "claude-desktop",
            "Claude Desktop",
            "/mcp",
            "It cannot reach a URL on your machine, so it starts a gateway of its own.",
            "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config)",
            "json",
            _entry("mcpServers", command=launch[0], args=list(launch[1:])),
            "Restart Claude Desktop.",
        ),
        _connector("claude-web", "Claude on the web", default, sign_in),
        ClientSetup(
            "cursor",
            "Cursor",
            "/mcp/full",
            _DEFERS_ITSELF,
            "Merge this into ~/.cursor/mcp.json",
            "json",
            _entry("mcpServers", url=full),
            to_sign_in(f"choose Connect beside {NAME} in Cursor's MCP settings"),
        ),
        ClientSetup(
            "vscode",
            "VS Code",
            "/mcp",
            _NEEDS_DEFERRAL,
            'Merge this into .vscode/mcp.json, or the file that "MCP: Open User Configuration" opens',
            "json",
            _entry("servers", type="http", url=default),
            to_sign_in("start the server and allow VS Code to authenticate"),
        ),
        ClientSetup(
            "codex",
            "Codex",
            "/mcp/full",
            _DEFERS_ITSELF,
            "Run this in a terminal",
            "sh",
            shlex.join(["codex", "mcp", "add", NAME, "--url", full]),
            to_sign_in(f"run: codex mcp login {NAME}"),
        ),
        ClientSetup(
            "gemini",
            "Gemini CLI",
            "/mcp",
            _NEEDS_DEFERRAL,
            "Run this in a terminal",
            "sh",
            shlex.join(["gemini", "mcp", "add", "--scope", "user", "--transport", "http", NAME, default]),
            to_sign_in(f"run /mcp auth {NAME} in Gemini CLI"),
        ),
        ClientSetup(
            "windsurf",
            "Windsurf",
            "/mcp",
            _NEEDS_DEFERRAL,
            "Merge this into ~/.codeium/windsurf/mcp_config.json",
            "json",
            _entry("mcpServers", serverUrl=default),
            to_sign_in("refresh the MCP servers and follow the page that opens"),
        ),
        ClientSetup(
            "cline",
            "Cline",
            "/mcp",
            _NEEDS_DEFERRAL,
            "Merge this into cline_mcp_settings.json (MCP Servers, Configure)",
            "json",
            _entry("mcpServers", type="streamableHttp", url=default),
            to_sign_in(f"choose Authenticate under {NAME}"),
        ),
        _connector("chatgpt", "ChatGPT", default, sign_in),
    ]


def _entry(root: str, **keys: object) -> str:
    return json.dumps({root: {NAME: keys}}, indent=2, ensure_ascii=False)


def _connector(id: str, title: str, url: str, sign_in: bool) -> ClientSetup:
    """The vendor's servers make the connection, not the program on the person's machine."""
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
    return ClientSetup(id, title, "/mcp", _NEEDS_DEFERRAL, where, "text", url, then)
