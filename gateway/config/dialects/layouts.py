"""Finds the servers in a file, and detects which client's file it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from gateway.config import keys
from gateway.config.errors import ConfigError, KeyPath, Problem
from gateway.config.jsonc import Document, Node
from gateway.config.schema import Settings

_OUR_FILES = re.compile(r"(toolbooth(\.local)?|toolbooth/config)\.json$")
_OUR_KEYS = tuple(Settings.file_keys())
_SECTIONS: tuple[KeyPath, ...] = (
    ("mcpServers",),
    ("servers",),
    ("mcp", "servers"),
    ("mcp.servers",),
    ("mcp_servers",),
    ("context_servers",),
    ("customizations", "vscode", "mcp", "servers"),
)
_LISTS: tuple[KeyPath, ...] = ((), ("mcpServers",), ("experimental", "modelContextProtocolServers"))
_READ_HERE = frozenset({"servers", "mcp.servers", "mcp_servers", "inputs"})
_REACHES_A_SERVER = frozenset({"command", "url", "serverUrl", "httpUrl", "preset"})

# How to recognise each client: by its file's name, a top-level key, or a key in one of the servers.
_CLIENT_SIGNS = {
    "codex": (r"\.toml$", "mcp_servers", ""),
    "zed": (r"(?i)(^|[/.])zed/settings\.json$", "context_servers", ""),
    "opencode": (r"opencode\.jsonc?$", "", ""),
    "continue": (r"\.ya?ml$", "", ""),
    "gemini": (
        r"gemini.settings\.json$",
        "ui general security context selectedAuthType contextFileName excludeMCPServers allowMCPServers",
        "httpUrl includeTools excludeTools trust",
    ),
    "cline": (r"mcp_settings\.json$", "", "transportType autoApprove alwaysAllow"),
    "claude-code": (r"\.claude\.json$", "projects numStartups disabledMcpServers", ""),
    "vscode": (r"\.vscode/[^/]*$", "servers inputs mcp.servers customizations", ""),
}
_TOP_LEVEL_SIGNS = frozenset(
    {"mcp", "theme", *(key for _, top, _ in _CLIENT_SIGNS.values() for key in top.split())}
)


@dataclass(frozen=True)
class Found:
    name: str
    node: Node
    disabled: bool = False
    """Whether a list elsewhere in the file disables the server."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """What a file holds. `settings` are its top-level members, other than servers, that we validate."""

    servers: list[Found]
    settings: dict[str, Node]
    problems: tuple[Problem, ...]
    client: str | None
    is_ours: bool
    input_defaults: dict[str, str] = field(default_factory=dict, repr=False)


def detect_layout(document: Document, client: str | None, name: str | None) -> Layout:
    root = document.root
    if loose := _loose_servers(document, name):
        return Layout(loose, {}, document.problems, client or _client(document, loose), is_ours=False)
    # In a file that was written for the gateway, no key may be ignored.
    has_our_settings = bool(root.members.keys() & set(_OUR_KEYS) - {"mcpServers"})
    is_plainly_ours = has_our_settings or bool(_OUR_FILES.search(document.source.path.as_posix()))
    listed = [] if is_plainly_ours else list(_listed_servers(root))
    servers = _without_clashes(chain(_sections(root), listed))
    is_ours = not listed and root.members.keys().isdisjoint(_TOP_LEVEL_SIGNS)
    is_for_us = is_ours or is_plainly_ours
    settings = {
        key: member
        for key, member in root.members.items()
        if key not in _READ_HERE
        and (is_for_us or _resembles_our_key(key))
        and (key != "mcpServers" or not (listed or member.kind == "object"))
    }
    problems = [problem for problem in document.problems if is_for_us or _is_about_servers(problem, settings)]
    for path in _SECTIONS[1:]:
        if (section := root.at(*path)) and section.kind not in ("object", "null"):
            problems.append(document.problem(path, 'must be an object, like { "name": { "url": "..." } }.'))
    client = client or ("continue" if listed else None if is_plainly_ours else _client(document, servers))
    return Layout(servers, settings, tuple(problems), client, is_ours, _input_defaults(root))


def _is_server(node: Node) -> bool:
    return any(node.members[key].kind != "object" for key in node.members.keys() & _REACHES_A_SERVER)


def _loose_servers(document: Document, name: str | None) -> list[Found]:
    """The servers of a bare snippet, as from a README: one entry, or several by name, with no wrapper."""
    root = document.root
    if any(root.at(*path) for path in _SECTIONS) or not root.members.keys().isdisjoint(_OUR_KEYS):
        return []
    if _is_server(root):
        own = root.members.get("name")
        if not (name := name or (str(own.scalar) if own and own.kind == "string" else None)):
            fix = 'Put it inside { "mcpServers": { "NAME": ... } }, or import it with --name.'
            raise ConfigError([document.problem((), f"this server has no name. {fix}")])
        return [Found(name, root)]
    members = root.members.values()
    if any(map(_is_server, members)) and all(member.kind == "object" for member in members):
        return [Found(key, member) for key, member in root.members.items()]
    return []


def _sections(root: Node) -> Iterator[tuple[str, Found]]:
    """Each server, with a label for the section or project that holds it."""
    off = root.texts_at("disabledMcpServers")
    # Gemini's lists, which ignore case.
    excluded = {*map(str.lower, root.texts_at("mcp", "excluded") + root.texts_at("excludeMCPServers"))}
    allowed = {*map(str.lower, root.texts_at("mcp", "allowed") or root.texts_at("allowMCPServers"))}
    for path in _SECTIONS:
        for name, node in (section.members if (section := root.at(*path)) else {}).items():
            is_excluded = name.lower() in excluded or (bool(allowed) and name.lower() not in allowed)
            yield str(path[0]), Found(name, node, name in off or is_excluded)
    yield from (("mcp", Found(name, node)) for name, node in _opencode_servers(root).items())
    for folder, project in (projects.members if (projects := root.child("projects")) else {}).items():
        off_here = project.texts_at("disabledMcpServers")
        for name, node in (section.members if (section := project.child("mcpServers")) else {}).items():
            found = Found(name, node, name in off_here, (f"came from the project {folder}.",))
            yield re.split(r"[/\\]", folder.rstrip("/\\"))[-1], found


def _opencode_servers(root: Node) -> dict[str, Node]:
    """The servers directly under "mcp", where other clients keep settings."""
    members = section.members if (section := root.child("mcp")) else {}
    return {
        name: node
        for name, node in members.items()
        if name != "servers" and (_is_server(node) or node.child("type"))
    }


def _listed_servers(root: Node) -> Iterator[tuple[str, Found]]:
    """Continue's servers, which are a list and hold their own names."""
    for path in _LISTS:
        items = listed.items if (listed := root.at(*path)) else ()
        if any(item.members.keys() & {"name", "uses", "transport"} for item in items):
            for number, item in enumerate(items, start=1):
                name = item.child("name") or item.child("uses")
                yield (
                    str(number),
                    Found(str(name.scalar) if name and name.scalar else f"server-{number}", item),
                )


def _without_clashes(candidates: Iterator[tuple[str, Found]]) -> list[Found]:
    """Merge equal entries of one name. A different one gets its section or project added to its name."""
    kept: dict[str, Found] = {}
    for place, found in candidates:
        name, number = found.name, 1
        while name in kept and kept[name].node.plain() != found.node.plain():
            name, number = f"{found.name}-{place}" + (f"-{number}" if number > 1 else ""), number + 1
        if name in kept:
            kept[name] = replace(kept[name], disabled=kept[name].disabled and found.disabled)
        else:
            renamed = f'was renamed from "{found.name}", because a different server has that name.'
            kept[name] = replace(found, name=name, notes=found.notes + (renamed,) * (name != found.name))
    return list(kept.values())


def _resembles_our_key(key: str) -> bool:
    """Whether a key is or resembles one of ours. A mistyped "access" must not pass as another client's."""
    return keys.nearest(key, _OUR_KEYS, at_least=85) is not None


def _is_about_servers(problem: Problem, settings: dict[str, Node]) -> bool:
    path = problem.keys[2:] if problem.keys[:1] == ("projects",) else problem.keys
    ours = (*_SECTIONS, ("mcp",), ("disabledMcpServers",), *((key,) for key in settings))
    return any(path[: len(section)] == section[: len(path)] for section in ours)


def _client(document: Document, servers: list[Found]) -> str | None:
    root, path = document.root, document.source.path.as_posix()
    server_keys = {key for found in servers for key in found.node.members}
    commands = [found.node.child("command") for found in servers]
    kinds = [kind.scalar for found in servers if (kind := found.node.child("type"))]
    has_argument_list = "local" in kinds and any(command and command.kind == "array" for command in commands)
    if _opencode_servers(root) or has_argument_list or ("remote" in kinds and root.child("mcp")):
        return "opencode"
    for client, (file_name, top, in_server) in _CLIENT_SIGNS.items():
        if (
            re.search(file_name, path)
            or root.members.keys() & top.split()
            or server_keys & {*in_server.split()}
        ):
            return client
    if root.at("mcp", "excluded") or root.at("mcp", "allowed"):
        return "gemini"
    return "cline" if "streamableHttp" in kinds else None


def _input_defaults(root: Node) -> dict[str, str]:
    inputs = root.child("inputs") or root.at("mcp", "inputs")
    pairs = [(item.child("id"), item.child("default")) for item in (inputs.items if inputs else ())]
    return {
        str(name.scalar): str(default.scalar)
        for name, default in pairs
        if name and default and default.scalar
    }
