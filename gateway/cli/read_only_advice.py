"""What `check` says of a server that marks no tool read-only."""

import glob
import json
import re
from collections import Counter
from collections.abc import Sequence

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.annotations import says_read_only
from gateway.config import ServerConfig

# "query" is not among them: a tool of that name often runs any SQL.
_READING = {"get", "list", "read", "search", "find", "describe", "show", "view", "count", "lookup"}
_CHANGING = {
    *("add", "create", "insert", "put", "post", "set", "write", "save", "update", "edit", "replace", "mark"),
    *("delete", "remove", "clear", "drop", "reset", "move", "rename", "send", "run", "execute", "and", "or"),
    *("append", "push", "pop", "upsert", "purge", "destroy", "archive", "subscribe", "unsubscribe"),
}


def read_only_advice(name: str, entry: ServerConfig, tools: Sequence[JsonObject]) -> str:
    """Return the advice, or nothing if the server or the operator has marked a tool."""
    is_reviewed = entry.read_only_tools or any(rule.read_only for rule in entry.tool_rules.values())
    if not tools or is_reviewed or any(map(says_read_only, tools)):
        return ""
    effect = f"{name} marks no tool read-only, so call_read_tool and read-only rules allow none of its tools."
    first_words = Counter(word for tool in tools for word in _words(tool["name"])[:1])
    prefixes = {
        *_words(name),
        *(word for word, count in first_words.items() if count > max(len(tools) / 2, 2)),
    }
    if not (likely := sorted(glob.escape(tool["name"]) for tool in tools if _seems_to_read(tool, prefixes))):
        return f'{effect} If some only read, name them in its "readOnlyTools".'
    return (
        f"{effect} By their names, these only read. Make sure of each, then add the line to its entry:\n"
        f'  "readOnlyTools": {json.dumps(likely)}'
    )


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def _seems_to_read(tool: JsonObject, prefixes: set[str]) -> bool:
    """Whether the name begins with a verb that reads, perhaps after a prefix, as in `git_show`."""
    words = _words(tool["name"])
    verbs = words[:2] if prefixes.intersection(words[:1]) else words[:1]
    says_otherwise = _hint(tool, "readOnlyHint") is False or _hint(tool, "destructiveHint") is True
    return not says_otherwise and not _READING.isdisjoint(verbs) and _CHANGING.isdisjoint(words)


def _hint(tool: JsonObject, name: str) -> object:
    return object_at(tool, "annotations").get(name)
