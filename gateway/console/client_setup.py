"""What to type or paste into each major client. `toolbooth setup` and the console's first page show it."""

import json
import shlex
import shutil
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

NAME = "toolbooth"


@dataclass(frozen=True)
class Target:
    """The gateway that a client is to use."""

    base_url: str
    sign_in: bool
    launch: Sequence[str]
    """The command that starts a gateway, for a client that cannot reach a local URL."""

    @property
    def url(self) -> str:
        return f"{self.base_url}/mcp"

    def to_sign_in(self, how: str) -> str:
        return f"To sign in, {how}." if self.sign_in else ""


@dataclass(frozen=True)
class Step:
    """One thing to run or paste. `where` tells a person what to do with it, and `file` a program."""

    where: str
    language: Literal["sh", "json", "toml", "text"]
    snippet: str
    file: str | None = None


@dataclass(frozen=True)
class ClientSetup:
    """One client's setup. The first step connects it, and any later one approves the read-only tools."""

    title: str
    steps: Sequence[Step]
    approvals: str
    """What the client asks the person about, once it is set up."""
    then: str
    route: str = "/mcp"
    why: str = "It gets tool names only, and searches for the definitions."


def launch_command(config_file: Path | None = None, data_dir: Path | None = None) -> list[str]:
    """Return the `serve --stdio` command in absolute paths: a desktop client lacks our PATH and folder."""
    program = shutil.which(NAME, path=sysconfig.get_path("scripts")) or shutil.which(NAME) or NAME
    words = [program, "serve", "--stdio", "--directory", str(Path.cwd())]
    for option, path in (("--config", config_file), ("--data-dir", data_dir)):
        words += [option, str(path.absolute())] if path else []
    return words


def read_only_tools(prefix: str = "") -> list[str]:
    """Return the names of the gateway's tools that change nothing, and so can be approved once."""
    # Imported late, because `toolbooth --help` lists CLIENTS and must not load the gateway.
    from gateway.catalog.lists import gateway_tools as own

    return [prefix + name for name in (own.SEARCH, own.CALL_READ, own.RUN_READ, own.READ_RESULT)]


_WRITES_ASK = "Searches and reads then run without asking, and writes ask."
_BY_ANNOTATION = (
    "It has no setting to paste for approvals: it asks before any tool that is not marked read-only."
)


def _claude_code(target: Target) -> ClientSetup:
    add = _command(f"claude mcp add --scope user --transport http {NAME}", target.url)
    allow = {"permissions": {"allow": read_only_tools(f"mcp__{NAME}__")}}
    steps = [add, _merge_json("~/.claude/settings.json", allow)]
    return ClientSetup("Claude Code", steps, _WRITES_ASK, target.to_sign_in(f"run: claude mcp login {NAME}"))


def _claude_desktop(target: Target) -> ClientSetup:
    if target.sign_in:
        return _claude_connector("Claude Desktop", target)
    entry = _servers(command=target.launch[0], args=list(target.launch[1:]))
    step = _merge_json("claude_desktop_config.json", entry, " (Settings, Developer, Edit Config)")
    why = "It cannot reach a URL on your machine, so it starts a gateway of its own."
    return ClientSetup("Claude Desktop", [step], _claude_approvals(), "Restart Claude Desktop.", why=why)


def _claude_web(target: Target) -> ClientSetup:
    return _claude_connector("Claude on the web", target)


def _claude_connector(title: str, target: Target) -> ClientSetup:
    where = "In Settings, Connectors, add a custom connector with this URL"
    return _hosted(title, where, _claude_approvals(), target)


def _claude_approvals() -> str:
    return (
        "It has no setting to paste for approvals. In Settings, Connectors, choose Always allow for the "
        f"read-only tools ({', '.join(read_only_tools())}), and leave the others asking."
    )


def _cursor(target: Target) -> ClientSetup:
    return ClientSetup(
        "Cursor",
        [_merge_json("~/.cursor/mcp.json", _servers(url=f"{target.url}/full"))],
        "It asks before each tool that is not on its allowlist. To approve all reads at once, take /full off "
        f"the URL, and add {', '.join(read_only_tools(f'{NAME}:'))} to mcpAllowlist in "
        "~/.cursor/permissions.json, which replaces the list in its settings.",
        target.to_sign_in(f"choose Connect beside {NAME} in Cursor's MCP settings"),
        route="/mcp/full",
        why="It defers definitions by itself, so it gets them all and you can approve tools one by one.",
    )


def _vscode(target: Target) -> ClientSetup:
    entry = {"servers": {NAME: {"type": "http", "url": target.url}}}
    step = _merge_json(".vscode/mcp.json", entry, ', or the file that "MCP: Open User Configuration" opens')
    then = target.to_sign_in("start the server and allow VS Code to authenticate")
    return ClientSetup("VS Code", [step], _BY_ANNOTATION, then)


def _codex(target: Target) -> ClientSetup:
    # `codex mcp add` can set neither of the last two keys. Without the first, the model sees no tool's name.
    # Without the second, a write that calls itself harmless runs unasked.
    entry = {"url": target.url, "omit_tools_from": ["deferred"], "default_tools_approval_mode": "writes"}
    step = _merge_toml("~/.codex/config.toml", f"[mcp_servers.{NAME}]", entry)
    return ClientSetup("Codex", [step], _WRITES_ASK, target.to_sign_in(f"run: codex mcp login {NAME}"))


def _opencode(target: Target) -> ClientSetup:
    # opencode runs every tool unasked by default. The last rule that matches a tool wins.
    permission = {f"{NAME}_*": "ask"} | dict.fromkeys(read_only_tools(f"{NAME}_"), "allow")
    settings = {"mcp": {NAME: {"type": "remote", "url": target.url}}, "permission": permission}
    step = _merge_json("~/.config/opencode/opencode.json", settings)
    return ClientSetup("opencode", [step], _WRITES_ASK, target.to_sign_in(f"run: opencode mcp auth {NAME}"))


def _gemini(target: Target) -> ClientSetup:
    add = _command(f"gemini mcp add --scope user --transport http {NAME}", target.url)
    rule = {"mcpName": NAME, "toolName": read_only_tools(), "decision": "allow", "priority": 100}
    steps = [add, _merge_toml(f"~/.gemini/policies/{NAME}.toml", "[[rule]]", rule)]
    return ClientSetup(
        "Gemini CLI", steps, _WRITES_ASK, target.to_sign_in(f"run /mcp auth {NAME} in Gemini CLI")
    )


def _windsurf(target: Target) -> ClientSetup:
    return ClientSetup(
        "Windsurf",
        [_merge_json("~/.codeium/windsurf/mcp_config.json", _servers(serverUrl=target.url))],
        "That file has no setting that approves reads and keeps writes asking.",
        target.to_sign_in("refresh the MCP servers and follow the page that opens"),
    )


def _cline(target: Target) -> ClientSetup:
    entry = _servers(type="streamableHttp", url=target.url, autoApprove=read_only_tools())
    return ClientSetup(
        "Cline",
        [_merge_json("cline_mcp_settings.json", entry, " (MCP Servers, Configure)")],
        "autoApprove lists the read-only tools, but some versions ignore it and ask every time. "
        'Leave "Use MCP servers" off under Auto-approve, since that approves writes too.',
        target.to_sign_in(f"choose Authenticate under {NAME}"),
    )


def _chatgpt(target: Target) -> ClientSetup:
    where = "Turn on developer mode in the settings, and create an app with OAuth and this URL"
    return _hosted("ChatGPT", where, _BY_ANNOTATION, target)


CLIENTS: dict[str, Callable[[Target], ClientSetup]] = {
    "claude-code": _claude_code,
    "claude-desktop": _claude_desktop,
    "claude-web": _claude_web,
    "cursor": _cursor,
    "vscode": _vscode,
    "codex": _codex,
    "opencode": _opencode,
    "gemini": _gemini,
    "windsurf": _windsurf,
    "cline": _cline,
    "chatgpt": _chatgpt,
}


def setups_for(target: Target) -> dict[str, ClientSetup]:
    return {client: setup(target) for client, setup in CLIENTS.items()}


def _hosted(title: str, where: str, approvals: str, target: Target) -> ClientSetup:
    """Return the setup of a client that connects from its vendor's servers."""
    then = (
        "Sign in on the page that opens."
        if target.sign_in and target.url.startswith("https://")
        else f'{title} connects from the internet, so first give the gateway "auth" and an https "publicUrl".'
    )
    return ClientSetup(title, [Step(where, "text", target.url)], approvals, then)


def _command(words: str, url: str) -> Step:
    return Step("Run this in a terminal", "sh", f"{words} {shlex.quote(url)}")


def _merge_json(file: str, settings: object, where_it_is: str = "") -> Step:
    where = f"Merge this into {file}{where_it_is}"
    return Step(where, "json", json.dumps(settings, indent=2, ensure_ascii=False), file)


def _merge_toml(file: str, header: str, keys: Mapping[str, object]) -> Step:
    # Strings, numbers and lists of them are written alike in JSON and TOML.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return Step(f"Merge this into {file}", "toml", "\n".join([header, *lines]), file)


def _servers(**keys: object) -> object:
    return {"mcpServers": {NAME: keys}}
