"""Builds a server entry from the arguments of `toolbooth add`. Errors quote no value: any may be a secret."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway.config import ConfigError, dialects
from gateway.config.dialects.draft import Draft
from gateway.config.dialects.launchers import split_command_line
from gateway.config.entries import Entry, entries_of
from gateway.config.source import Source
from gateway.config.validation import misplaced_keys

_URL = re.compile(r"\s*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
# With a port or a path, a host name is more often an address that lacks its scheme than a program.
_BARE_ADDRESS = re.compile(r"\s*(localhost|[\w-]+(\.[\w-]+)+)(:\d+|/)", re.IGNORECASE)


class BadFlags(Exception):
    """The arguments make no valid entry. The message says what to type instead."""


def address_or_command(target: Sequence[str], transport: str | None) -> dict[str, Any]:
    if not target:
        return {}
    first, *rest = target
    lacks_scheme = _BARE_ADDRESS.match(first) and not (transport or rest or os.path.lexists(first))
    is_remote = _URL.match(first) or lacks_scheme or (transport or "stdio").lower() != "stdio"
    if first.startswith("-"):
        raise BadFlags("The name or the command is missing. Use `toolbooth add NAME -- COMMAND ARGS...`.")
    if re.match(r"\w+=", first):
        raise BadFlags("A variable is no command. Give it as -e NAME=value, before the --.")
    if is_remote and rest:
        raise BadFlags("A remote server takes only NAME and URL. Give each header its own --header.")
    draft = Draft("", {"url": first} if is_remote else {"command": first, "args": rest or None})
    split_command_line(draft)  # for a command line that was quoted whole
    return draft.keys


def rest_api(spec: str, transport: str | None, config_folder: Path) -> dict[str, Any]:
    """The keys for an OpenAPI document. A path is typed from here, and read from the config file's folder."""
    if "://" not in spec and "${" not in spec:
        file = Path(os.path.abspath(os.path.expanduser(spec)))  # noqa: PTH100, PTH111
        if not os.path.isfile(file):  # noqa: PTH113
            raise BadFlags("--openapi names no file. Give the document's path, or its URL with https://.")
        is_beside = file.is_relative_to(config_folder)
        spec = file.relative_to(config_folder).as_posix() if is_beside else str(file)
    return {"type": transport or "openapi", "spec": spec}


def pairs(given: Sequence[str] | None, separator: str, form: str) -> dict[str, str] | None:
    found: dict[str, str] = {}
    for text in given or ():
        name, has_separator, value = text.partition(separator)
        if not has_separator or not name.strip():
            raise BadFlags(f"Write each one as {form}.")
        if name.strip() in found:
            raise BadFlags(f"One name is given twice with {form.split()[0]}. Remove one.")
        found[name.strip()] = value
    return found or None


def validated(name: str, keys: dict[str, Any]) -> Entry:
    """Validate the entry with the config reader itself, so that what is saved is sure to load."""
    if "=" in name or "://" in name or not name.strip().isprintable():
        raise BadFlags(
            "That is no name for a server. Use `toolbooth add NAME URL` or `toolbooth add NAME -- COMMAND`, "
            "and put variables after -e."
        )
    if not any(keys.get(key) for key in ("url", "command", "preset", "spec")):
        raise BadFlags(f"Say where {name} is: give a URL, `-- COMMAND ARGS...` or --preset.")
    text = json.dumps({"mcpServers": {name: keys}})
    try:
        [entry] = entries_of(dialects.read(Source(Path("toolbooth.json"), text)))
    except ConfigError:
        raise BadFlags("An argument is not valid text. Check the terminal's encoding.") from None
    faults = [error.about_server() for error in entry.errors]
    faults += (f"{key}: {why}" for key, why in (misplaced_keys(entry.server) if entry.server else ()))
    if faults:
        raise BadFlags("\n  ".join([f"{name} was not added:", *faults]))
    return entry
