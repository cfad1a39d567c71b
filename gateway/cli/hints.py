"""Hints for the command line: about servers that were just added, and about unknown server names."""

import os
from collections.abc import Iterator, Sequence

from gateway.cli.preset_advice import before_connecting, preset_warnings
from gateway.cli.scopes import Place, overlaps
from gateway.config import Config, ConfigError, ToolSearchConfig, load_config
from gateway.config.entries import Entry
from gateway.config.envfile import read_env_file
from gateway.config.importing import needs
from gateway.config.keys import nearest
from gateway.upstream.names import SEPARATOR, prefixes


def hints_for(entries: Sequence[Entry], place: Place) -> list[str]:
    names = [entry.name for entry in entries]
    return [
        *_renames(names),
        *overlaps(place, names),
        *_still_needed(entries, place),
        *_advice(entries, place),
    ]


def _advice(entries: Sequence[Entry], place: Place) -> Iterator[str]:
    servers = {entry.name: entry.server for entry in entries if entry.server}
    try:
        config = load_config(place.file if place.scope == "file" else None)
    except ConfigError:  # `check` says what is wrong with it
        config = Config()
    config = config.model_copy(update={"servers": servers})
    for name, server in servers.items():
        if advice := before_connecting(server):
            yield f"{name}: {advice}"
        yield from preset_warnings(config, name)


def _renames(names: list[str]) -> Iterator[str]:
    together = prefixes(names, ToolSearchConfig().max_name_length)
    alone = {name: prefixes([name], ToolSearchConfig().max_name_length)[name] for name in names}
    for name in names:
        if together[name] != name:
            rivals = [other for other in names if other != name and alone[other] == alone[name]]
            why = f", or they would collide with those of {' and '.join(rivals)}" if rivals else ""
            yield f"{name}: its tools are named {together[name]}{SEPARATOR}*{why}."


def _still_needed(entries: Sequence[Entry], place: Place) -> Iterator[str]:
    needed = sorted({name for entry in entries for name in needs(entry)})
    env_file = place.file.with_name(".env")
    try:
        given = {*os.environ, *read_env_file(env_file, needed)[0]}
    except ConfigError:  # `check` says what is wrong with it
        given = {*os.environ}
    if unset := [name for name in needed if ":" not in name and name not in given]:
        yield f"Variables still needed: {', '.join(unset)}. Set them in the environment, or in {env_file}."
    if personal := [name for name in needed if ":" in name]:
        yield f"Each person is asked for their own {', '.join(personal)}, through `toolbooth connect NAME`."


def no_such_server(name: str, known: Sequence[str], place: Place | None = None) -> str:
    hint = f"Did you mean {meant}?" if (meant := nearest(name, known)) else "`toolbooth list` shows them."
    return f"There is no server {name!r}{f' in {place}' if place else ''}. {hint}"
