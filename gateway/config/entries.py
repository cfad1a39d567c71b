"""Validates a file's servers one by one, so that a bad one does not hide the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gateway.config.dialects import Reading
from gateway.config.errors import ConfigError, Problem
from gateway.config.jsonc import Node
from gateway.config.schema import ServerConfig
from gateway.config.section import Origin, Section
from gateway.config.tool_rules import ArgumentSchema
from gateway.config.validation import validate


@dataclass(frozen=True)
class Entry:
    """One server of a file. A valid entry has `server` and `keys`; an invalid one has `errors`."""

    name: str
    server: ServerConfig | None = None
    keys: dict[str, Any] = field(default_factory=dict, repr=False)
    """The settings that the author wrote, normalised to our format, without defaults or the preset's."""
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()


def entries_of(reading: Reading) -> list[Entry]:
    """Validate each server. Raises `ConfigError` if a fault leaves in doubt what the servers are."""
    document, section = reading.document, reading.document.root.child("mcpServers")
    if document.problems:
        raise ConfigError(document.problems)
    if document.root.kind != "object" or (section and section.kind not in ("object", "null")):
        validate(document, Origin())
    return [validate_entry(reading, name, node) for name, node in reading.servers.items()]


def validate_entry(reading: Reading, name: str, node: Node, *more_notes: Problem) -> Entry:
    alone = Node("object", node.span, members={"mcpServers": Node("object", node.span, members={name: node})})
    try:
        settings, doubts = validate(replace(reading.document, root=alone), Origin())
    except ConfigError as error:
        return Entry(name, errors=error.problems)
    server, notes = settings.servers[name], [note for note in reading.notes if note.keys[1] == name]
    return Entry(name, server, _as_written(node.plain(), server), warnings=(*notes, *more_notes, *doubts))


def _as_written(written: object, value: object) -> Any:
    """The validated `value` as plain data, reduced to the keys that `written` has."""
    if isinstance(value, ArgumentSchema):
        return value
    if isinstance(value, Section):
        value = {key: getattr(value, attribute) for key, attribute in value.file_keys().items()}
    if not isinstance(value, Mapping):
        return list(value) if isinstance(value, tuple) else value
    if not isinstance(written, dict):
        return written  # "oauth": true
    return {
        key: _as_written(member, value[key])
        for key, member in written.items()
        if member is not None and value.get(key) is not None
    }
