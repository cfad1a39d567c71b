"""Writes the answer to a search, small enough that clients hand it to the model uncut."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.lists.directory import one_line
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool

BUDGET_BYTES = 7_000  # VS Code moves a result of more than 8 KiB into a file

_SUMMARY_LENGTH = 100
_BRIEF_INSTRUCTIONS = 1_500
_SHORTENED = "Tools without an inputSchema are summaries: get them whole with `names`."


class WarningNote(str):
    """A note which says that the search was degraded, for example because a server is down."""


class Answer(NamedTuple):
    text: str
    """The JSON that the model reads."""
    report: dict[str, list[str]]
    """The `notes` that concern a person too, and the `warnings` among them."""


def answer(
    named: Sequence[Tool],
    found: Sequence[Tool],
    notes: Sequence[str],
    instructions: Sequence[str],
    call_with: Callable[[Tool], str],
) -> Answer:
    """Write the answer. `named` tools are always whole; `found` ones are, best first, if they fit."""
    warnings = [str(note) for note in notes if isinstance(note, WarningNote)]
    report, notes = {"notes": list(map(str, notes)), "warnings": warnings}, [*notes, *instructions]
    entries = [_whole(tool, call_with) for tool in named] + [_summary(tool, call_with) for tool in found]
    spare = BUDGET_BYTES - len(_serialize(entries, [*notes, _SHORTENED]))
    shortened = False
    for position, tool in enumerate(found, start=len(named)):
        whole = _whole(tool, call_with)
        extra = len(jsonrpc.encode(whole)) - len(jsonrpc.encode(entries[position]))
        if extra <= spare:
            entries[position], spare = whole, spare - extra
        else:
            shortened = True
    text = _serialize(entries, [_SHORTENED, *notes] if shortened else notes).decode()
    return Answer(text, report)


def _whole(tool: Tool, call_with: Callable[[Tool], str]) -> JsonObject:
    entry = {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
    return {**entry, "callWith": call_with(tool)}


def _summary(tool: Tool, call_with: Callable[[Tool], str]) -> JsonObject:
    summary = one_line(tool.description, _SUMMARY_LENGTH)
    return {"name": tool.name, "description": summary, "callWith": call_with(tool)}


def _serialize(entries: list[JsonObject], notes: Sequence[str]) -> bytes:
    return jsonrpc.encode({"tools": entries, "note": "\n".join(notes)} if notes else {"tools": entries})


def instruction_notes(upstreams: Sequence[ServerCatalog], *, whole: bool) -> list[str]:
    """Return the servers' instructions as notes. Unless `whole`, they share a small budget."""
    instructed = [upstream for upstream in upstreams if upstream.listing.instructions.strip()]
    notes = []
    for upstream in instructed:
        text, share = upstream.listing.instructions.strip(), _BRIEF_INSTRUCTIONS // len(instructed)
        if not whole and len(text) > share:
            text = f'{text[:share].rstrip()}… (the rest: search_tools with only server "{upstream.prefix}")'
        notes.append(f"Instructions from {upstream.prefix}: {text}")
    return notes
