"""Translates any client's config file, or a fragment of one, into a document in our own format.

`syntax` parses JSON, TOML, YAML or Markdown. `layouts` finds the servers in the result and tells whose file
it is. `entries` gives each server our keys, with `clients` for entries of another shape, `oauth_keys` for its
sign-in and `launchers` for its command line. `switches` adds what the client turns off elsewhere. Every value
keeps the line that it came from, so that `validation` can point into the original.

Nothing here expands a variable, runs a command or opens a connection.
"""

from dataclasses import dataclass, replace

from gateway.config.dialects import layouts, switches, syntax
from gateway.config.dialects.draft import Draft
from gateway.config.dialects.entries import translate
from gateway.config.errors import Problem
from gateway.config.jsonc import Document, Node, node_of
from gateway.config.source import Source


@dataclass(frozen=True)
class Reading:
    """A translated file. `notes` say what was changed or dropped. Only one that `is_ours` can be edited."""

    document: Document
    notes: tuple[Problem, ...]
    is_ours: bool
    ignored_filters: tuple[Problem, ...] = ()
    """Warnings about another client's file-wide tool filters, which are not applied here."""

    @property
    def servers(self) -> dict[str, Node]:
        section = self.document.root.members.get("mcpServers")
        return section.members if section else {}


def read(
    source: Source, *, importing: bool = False, client: str | None = None, name: str | None = None
) -> Reading:
    """Parse and translate a file. Raises `ConfigError` if its structure is broken.

    `client` says whose file it is, where the file does not show it. `name` is for an entry that has none.
    """
    document, is_whole_json = syntax.parse_any(source)
    layout = layouts.detect_layout(document, client, name)
    is_ours = is_whole_json and layout.is_ours
    off = switches.off_in_gemini(source.path, client == "gemini")
    denials = switches.denied_in_opencode(document.root) if layout.client == "opencode" else ()
    denied = [pattern for _, pattern in denials]
    servers: dict[str, Node] = {}
    notes: list[Problem] = []
    for found in layout.servers:
        servers[found.name] = found.node
        if isinstance(written := found.node.plain(), dict):
            draft = Draft(found.name, written, list(found.notes))
            translate(draft, layout, source.path, importing=importing, is_ours=is_ours)
            switches.apply_opencode_denials(draft, denied)
            if switch := off.get(found.name.strip().lower()):
                draft.notes.append(f"is disabled, as it is in {switch}.")
            if found.disabled or switch:
                draft.keys["disabled"] = True
            servers[found.name] = node_of(draft.keys, found.node, draft.written_as)
            line = source.line_at(found.node.start)
            notes += [Problem(source.path, line, note, ("mcpServers", found.name)) for note in draft.notes]
    members = dict(layout.settings)
    if servers:
        members["mcpServers"] = Node("object", document.root.span, members=servers)
    root = replace(document.root, kind="object" if servers else document.root.kind, members=members)
    translated = replace(document, root=root, problems=layout.problems)
    return Reading(translated, tuple(notes), is_ours, switches.not_applied(document, layout.client))
