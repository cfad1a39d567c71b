"""Normalises command lines: written as one string, behind `cmd /c`, or as an mcp-remote bridge to a URL."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.config.dialects.draft import Draft

_PACKAGE_RUNNERS = frozenset({"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun"})
_LAUNCHERS = _PACKAGE_RUNNERS | {
    *("node", "deno", "uv", "uvx", "pipx", "python", "python3", "py"),
    *("docker", "podman", "dotnet", "dnx", "java", "go", "cmd", "mcp-remote"),
}
_NEEDS_A_SHELL = re.compile(r"[&|<>]")
_ONLY_CMD_DOES = re.compile(r"%\w+%|\^")
_MCP_REMOTE = re.compile(r"mcp-remote(@[^/]*)?")
_RUNNER_WORDS = frozenset({"exec", "dlx", "x"})

_TRANSPORTS = {"http-only": "http", "sse-only": "sse"}
_FLAGS_WITH_A_VALUE = frozenset(
    {"--header", "--transport", "--ignore-tool", "--resource", "--host", "--auth-timeout"}
    | {"--static-oauth-client-info", "--static-oauth-client-metadata"}
)
_FLAGS_OF_NO_CONCERN = frozenset(
    {"--allow-http", "--debug", "--silent", "--enable-proxy", "--host", "--auth-timeout"}
)


def _program(command: str) -> str:
    return re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[/\\]", command.strip())[-1].lower())


def _words(line: str) -> list[str]:
    """Split a line into words, keeping backslashes for Windows paths. Empty if a quote is not closed."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        return []


def _command_line(draft: Draft) -> list[str]:
    command, args = draft.keys.get("command"), draft.keys.get("args") or []
    words: list[Any] = [command, *args] if isinstance(args, list) and not draft.keys.get("url") else []
    return words if all(isinstance(word, str) for word in words) else []


def split_command_line(draft: Draft) -> None:
    """Split `command` into `args` if it starts with a known launcher. Others could be paths with spaces."""
    if len(line := _command_line(draft)) != 1:
        return
    words = _words(line[0])
    if len(words) > 1 and words[0].lower() in _LAUNCHERS and not any(map(_is_shell_syntax, words)):
        draft.keys |= {"command": words[0], "args": words[1:]}
        draft.notes.append('its command line was split into "command" and "args".')


def _is_shell_syntax(word: str) -> bool:
    """Whether the word is a shell operator. An & inside a URL or a > inside a version range is not."""
    return _NEEDS_A_SHELL.match(word.lstrip("012")) is not None or "&&" in word


def unwrap(draft: Draft) -> None:
    words = _command_line(draft)
    if inner := _behind_cmd(words):
        words = inner
        draft.keys |= {"command": words[0], "args": words[1:]}
        draft.notes.append("cmd /c was taken off: the gateway finds the command itself, on any system.")
    if (arguments := _arguments_of_mcp_remote(words)) is not None:
        _connect_directly(draft, arguments)


def _behind_cmd(words: list[str]) -> list[str]:
    switches = [word.lower() for word in words[1:5]]
    if not words or _program(words[0]) != "cmd" or "/c" not in switches:
        return []
    before, inner = switches[: switches.index("/c")], words[switches.index("/c") + 2 :]
    if len(inner) == 1 and inner[0].partition(" ")[0].lower() in _LAUNCHERS:
        inner = _words(inner[0])
    needs_cmd = any(_is_shell_syntax(word) or _ONLY_CMD_DOES.search(word) for word in inner)
    return [] if needs_cmd or not {*before} <= {"/d", "/s", "/q"} else inner


def _arguments_of_mcp_remote(words: list[str]) -> list[str] | None:
    if words and _program(words[0]) == "mcp-remote":
        return words[1:]
    if not words or _program(words[0]) not in _PACKAGE_RUNNERS:
        return None
    for position, word in enumerate(words[1:], start=1):
        if words[position - 1] in ("-p", "--package") or word.startswith("-") or word in _RUNNER_WORDS:
            continue
        return words[position + 1 :] if _MCP_REMOTE.fullmatch(word) else None
    return None


def _options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each flag with its value. A positional argument has the flag ""."""
    rest = iter(arguments)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not word.startswith("--"):
            yield "", word
        elif word != "--":
            yield flag, value if equals or flag not in _FLAGS_WITH_A_VALUE else next(rest, "")


def _connect_directly(draft: Draft, arguments: list[str]) -> None:
    """Replace mcp-remote by its URL. It would open its sign-in in a browser on the gateway's machine."""
    env = draft.keys["env"] if isinstance(draft.keys.get("env"), dict) else {}
    used: set[str] = set()

    def from_own_env(match: re.Match[str]) -> str:
        used.add(match[1])
        return match[0] if (value := env.get(match[1])) is None else str(value)

    options = [(flag, re.sub(r"\$\{(\w+)\}", from_own_env, value)) for flag, value in _options(arguments)]
    urls = [value for flag, value in options if not flag and re.match(r"\s*(https?://|\$)", value, re.I)]
    if not urls:
        return
    launch_keys = ("command", "args", "env", "cwd", "type", "url")
    draft.keys = {"url": urls[0], **{k: v for k, v in draft.keys.items() if k not in launch_keys}}
    dropped = [flag for flag, value in options if flag and not _take_option(draft, flag, value)]
    dropped += [f"env.{name}" for name in env if name not in used]
    left_out = f" Left out: {', '.join(dict.fromkeys(dropped))}." if dropped else ""
    draft.notes.append(f"mcp-remote was taken off: the gateway connects to the URL itself.{left_out}")


def _take_option(draft: Draft, flag: str, value: str) -> bool:
    if flag == "--header" and ":" in value:
        name, _, text = value.partition(":")
        draft.add_to("headers", {name.strip(): text.strip()})
    elif flag == "--transport":
        if value in _TRANSPORTS:
            draft.keys = {"type": _TRANSPORTS[value], **draft.keys}
    elif flag == "--ignore-tool":
        draft.extend("denyTools", [value])
    elif flag == "--resource":
        draft.add_to("oauth", {"resource": value})
    elif flag.startswith("--static-oauth-client-"):
        try:
            given = json.loads(value)
            draft.add_to(
                "oauth", {k: given[k] for k in ("client_id", "client_secret", "scope") if k in given}
            )
        except (ValueError, TypeError):  # such as @FILE, which is not ours to open
            return False
    else:
        return flag in _FLAGS_OF_NO_CONCERN
    return True


def switch_off_if_this_gateway(draft: Draft, file: Path | None) -> None:
    """Disable an entry that starts this gateway, which would otherwise launch itself without end.

    A client's file has one once it is set up. An entry whose `--config` is not `file` is another gateway.
    """
    words = _command_line(draft)
    if "toolbooth" not in map(_program, words) or not {"serve", "--stdio"} <= {*words}:
        return
    line = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    config = line[line.index("--config") + 1] if "--config" in line[:-1] else None
    if file is None or config is None or os.path.realpath(file.parent / config) == os.path.realpath(file):
        draft.keys["disabled"] = True
        draft.notes.append("starts Toolbooth itself, so it is disabled.")
