"""Chooses, reads and edits the config file of each scope, for the commands."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gateway.cli.output import BAD_USAGE, fail, say
from gateway.config import ConfigError, Problem, dialects, editing, load_config, saving
from gateway.config.entries import Entry, entries_of
from gateway.config.loading import candidates, files_to_read
from gateway.config.source import Source, read_source

Outcome = Literal["added", "replaced", "unchanged", "conflict"]


@dataclass(frozen=True)
class Place:
    scope: str
    file: Path

    def __str__(self) -> str:
        return str(self.file) if self.scope == "file" else f"the {self.scope} scope ({self.file})"


@contextmanager
def _exit_on_config_error() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        fail(error, BAD_USAGE)


def place_to_write(scope: str | None, config: Path | None) -> Place:
    if scope and config:
        fail("--config (or TOOLBOOTH_CONFIG) names the only file, so leave out --scope.", BAD_USAGE)
    scope = "file" if config else scope or "local"
    return Place(scope, candidates(config)[scope])


def _entries(config: Path | None) -> list[tuple[Place, Entry]]:
    """Return the entries of all scopes, the highest precedence first."""
    return [
        (Place(scope, file), entry)
        for scope, file in reversed(files_to_read(config).items())
        for entry in entries_of(dialects.read(read_source(file)))
    ]


load = _exit_on_config_error()(load_config)
configured = _exit_on_config_error()(_entries)


@_exit_on_config_error()
def write(
    place: Place, servers: Mapping[str, Mapping[str, Any]], *, overwrite: bool, dry_run: bool = False
) -> dict[str, Outcome]:
    """Write the servers to the file in one step. Without `overwrite`, conflicting ones are left out."""
    outcomes: dict[str, Outcome] = {}

    def change(source: Source) -> Source:
        present = {entry.name: entry.keys for entry in _editable_entries(source)}
        for name, keys in servers.items():
            if present.get(name) == keys:
                outcomes[name] = "unchanged"
            elif name in present and not overwrite:
                outcomes[name] = "conflict"
            else:
                outcomes[name] = "replaced" if name in present else "added"
                source = editing.with_server(source, name, keys)
        return source

    is_new = not place.file.exists()
    if dry_run:
        change(saving.source_or_blank(place.file))
    elif servers:
        saving.edit(place.file, change, private=place.scope != "project")
        if is_new and place.scope == "local":
            say(f"Created {place.file.name}. It is yours alone: keep it out of version control.")
    return outcomes


@_exit_on_config_error()
def erase(place: Place, name: str) -> None:
    def change(source: Source) -> Source:
        is_there = any(entry.name == name for entry in _editable_entries(source))
        return editing.without_server(source, name) if is_there else source

    saving.edit(place.file, change, private=True)


def _editable_entries(source: Source) -> list[Entry]:
    reading = dialects.read(source)
    if not reading.is_ours:
        fault = "has another client's layout, so it is not edited. Take its servers with `toolbooth import`."
        raise ConfigError([Problem(source.path, None, fault)])
    return entries_of(reading)


def overlaps(place: Place, names: list[str]) -> list[str]:
    """Return a message for each of these names that another scope has too, saying which entry wins."""
    if place.scope == "file":
        return []
    try:
        others = [(at.scope, entry.name) for at, entry in _entries(None) if at != place]
    except ConfigError:
        return ["Another scope's file has a fault. `toolbooth check` shows it."]
    strength = list(candidates(None)).index
    return [
        f"{name}: the entry in the {scope} scope is stronger, and is the one in use."
        if strength(scope) > strength(place.scope)
        else f"{name}: this entry now hides the one in the {scope} scope."
        for scope, name in others
        if name in names
    ]
