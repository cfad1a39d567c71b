"""What a client switches off outside a server's own entry."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from gateway.config import jsonc
from gateway.config.dialects.draft import Draft
from gateway.config.errors import KeyPath, Problem
from gateway.config.jsonc import Document, Node
from gateway.config.source import read_source

_ENABLEMENT = "mcp-server-enablement.json"


def enablement_files(settings: Path, is_geminis: bool = False) -> list[Path]:
    """Where `gemini mcp disable` may have recorded its switches. The user's file counts for projects too."""
    beside = [settings.with_name(_ENABLEMENT)] if settings.name == "settings.json" or is_geminis else []
    if settings.absolute().parent.name != ".gemini" and not is_geminis:
        return beside
    home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")  # noqa: PTH111
    return [*beside, Path(home, ".gemini", _ENABLEMENT)]


def off_in_gemini(settings: Path, is_geminis: bool) -> dict[str, Path]:
    """The disabled servers, in lower case as Gemini compares them, each with the file that says so."""
    return {
        name.strip().lower(): file
        for file in enablement_files(settings, is_geminis)
        if os.path.isfile(file)  # noqa: PTH113  # Path.is_file raises where we may not look
        for name, state in jsonc.parse(read_source(file)).root.members.items()
        if (enabled := state.child("enabled")) and enabled.scalar is False
    }


def denied_in_opencode(root: Node) -> Iterator[tuple[KeyPath, str]]:
    """The patterns that opencode denies to every agent, with their places. They match `SERVER_TOOL`."""
    for section, denial in (("tools", False), ("permission", "deny")):
        for pattern, value in (rules.members if (rules := root.child(section)) else {}).items():
            if value.plain() in (denial, {"*": denial}):
                yield (section, pattern), pattern
    for position, item in enumerate(rules.items if (rules := root.child("permissions")) else ()):
        rule = item.plain()
        if isinstance(rule, dict) and rule.get("effect") == "deny" and rule.get("resource", "*") == "*":
            yield ("permissions", position), str(rule.get("action"))


def apply_opencode_denials(draft: Draft, patterns: list[str]) -> None:
    prefix = re.sub(r"[^A-Za-z0-9_-]", "_", draft.name) + "_"
    for pattern in patterns:
        pattern = pattern.replace(f"{draft.name}_", prefix, 1)
        if pattern.endswith("*") and not pattern.startswith("*") and fnmatchcase(prefix, pattern):
            draft.keys["disabled"] = True
            draft.notes.append("is disabled, because opencode denies all of its tools to agents by default.")
        elif pattern.startswith(prefix):
            draft.extend("denyTools", [pattern.removeprefix(prefix)])


def not_applied(document: Document, client: str | None) -> tuple[Problem, ...]:
    """Warn of file-wide deny lists that we cannot apply, since they may name the client's own tools."""
    why = 'is not applied. If it names tools of these servers, put them in "denyTools".'
    root = document.root
    if client == "opencode":
        places = [place for place, pattern in denied_in_opencode(root) if pattern.startswith("*")]
    else:
        places = [place for place in (("excludeTools",), ("tools", "exclude")) if root.texts_at(*place)]
    return tuple(document.problem(place, why) for place in places)
