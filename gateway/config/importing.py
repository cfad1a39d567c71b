"""Reads another client's file for import, with warnings about what will work differently here."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gateway.config import dialects, keys
from gateway.config.dialects.oauth_keys import issuer_placeholder
from gateway.config.entries import Entry, entries_of, validate_entry
from gateway.config.errors import ConfigError, Problem
from gateway.config.expansion import required_variables, templates
from gateway.config.jsonc import Document, Node
from gateway.config.masking import literal_credentials
from gateway.config.schema import ServerConfig, Settings
from gateway.config.source import Source
from gateway.config.variables import EDITOR_VARIABLE, INPUT, names_in


@dataclass(frozen=True)
class Import:
    entries: list[Entry]
    notes: list[Problem]
    """Warnings about the file as a whole."""


def read_for_import(source: Source, client: str | None = None, name: str | None = None) -> Import:
    """The file's servers, valid or not. Raises `ConfigError` if it has none."""
    if _is_openapi(source.text):
        given = "FILE" if source.path.name.startswith("(") else shlex.quote(str(source.path))
        fix = f"Add its API with `toolbooth add {name or 'NAME'} --openapi {given} URL`."
        raise ConfigError(
            [Problem(source.path, None, f"is an OpenAPI document, not a list of servers. {fix}")]
        )
    reading = dialects.read(source, importing=True, client=client, name=name)
    entries = [_prepared(entry, reading) for entry in entries_of(reading)]
    if not entries:
        where = '"mcpServers", "servers", "mcp", "context_servers" or [mcp_servers.NAME]'
        raise ConfigError([Problem(source.path, None, f"has no servers. They belong under {where}.")])
    return Import(entries, [*reading.ignored_filters, *_not_imported(reading.document)])


def _is_openapi(text: str) -> bool:
    """This goes by two keys, since a document can be far larger than what the config readers take."""
    version = re.search(r"""(?:openapi|swagger)["']?\s*:\s*["']?[23]\.\d""", text)
    return bool(version and re.search(r"""(?m)^(?:info|paths):|["'](?:info|paths)["']\s*:""", text))


def needs(entry: Entry) -> set[str]:
    """What an enabled server needs before it connects: variables, and `input:ID` or `user:NAME`."""
    if entry.server is None or entry.server.disabled:
        return set()
    server = entry.server
    inputs = {
        name for text in (*server.env.values(), *server.headers.values()) for name in INPUT.findall(text)
    }
    personal = {f"{'input' if name in inputs else 'user'}:{name}" for name in server.personal_secrets}
    # The issuer has a note of its own, since it is better written into the entry.
    return personal | required_variables(server) - names_in(issuer_placeholder(entry.name))


def _prepared(entry: Entry, reading: dialects.Reading) -> Entry:
    document, node = reading.document, reading.servers[entry.name]

    def note(message: str, *key: str) -> Problem:
        return document.problem(("mcpServers", entry.name, *key), message)

    if dropped := _droppable_keys(node):
        notes = [note("is not a setting of ours, and was left out.", key) for key in dropped]
        rest = {key: member for key, member in node.members.items() if key not in dropped}
        entry = validate_entry(reading, entry.name, replace(node, members=rest), *notes)
    if entry.server is None:
        return entry
    return replace(entry, warnings=(*entry.warnings, *map(note, _warnings(entry, entry.server))))


def _droppable_keys(node: Node) -> list[str]:
    """Unknown keys that an import may drop. One that could be a filter or a switch stays an error."""
    known, foreign = ServerConfig.file_keys(), keys.SERVER
    return [
        key
        for key in node.members
        if not (key in known or foreign.ignores(key) or key in foreign.warned or key in foreign.refused)
        and not foreign.meant_by(key, known)
        and not re.search(r"tool|deny|block|allow|exclu|inclu|able|active", key, re.IGNORECASE)
    ]


def _warnings(entry: Entry, server: ServerConfig) -> Iterator[str]:
    if places := literal_credentials(entry.keys):
        yield (
            f"holds a literal credential in {', '.join(places)}, which everyone who uses the gateway would "
            "share. Use ${NAME} with a .env, or ${user:NAME} for each person's own."
        )
    texts = templates(server)
    if any(name.startswith("workspaceFolder") for text in texts for name in names_in(text)):
        yield "depends on ${workspaceFolder}, which belongs to one machine. It is now the config's folder."
    for reference in dict.fromkeys(found for text in texts for found in EDITOR_VARIABLE.findall(text)):
        yield f"left to fill in: only an editor knows {reference}. Replace it with a variable: ${{NAME}}."
    for key, path in (("cwd", server.cwd), ("spec", server.spec)):
        if path and not re.match(r"[/\\~$]|[A-Za-z]+:", path):
            yield f"its {key} is relative, and starts at the config file's folder from now on."


def _not_imported(document: Document) -> Iterator[Problem]:
    """Warn of settings and stray servers that were skipped. Other keys go unnamed: they may be private."""
    for key, member in document.root.members.items():
        if key in Settings.file_keys() and key != "mcpServers":
            yield document.problem((key,), "was not imported, since only servers are. Copy it by hand.")
        elif key != "mcpServers" and member.members.keys() & {"command", "url"}:
            yield document.problem((key,), 'looks like a server outside "mcpServers", and was not imported.')
