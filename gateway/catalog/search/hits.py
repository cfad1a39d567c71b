"""Writes the answer to a search, small enough that clients hand it to the model uncut."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.lists.directory import one_line
from gateway.catalog.search.lean import lean_schema, lean_text
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool

BUDGET_BYTES = 7_000  # VS Code moves a result of more than 8 KiB into a file

_STRAY_BYTES = 2_000
_HOPELESS_BYTES = 3 * BUDGET_BYTES  # not worth the time that making it lean would take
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
    weak: bool
    """Whether no tool fits the query well."""


class Found(NamedTuple):
    """The tools of an answer, other than those that were asked for by name."""

    tools: Sequence[Tool] = ()
    """In the order in which they are listed."""
    wanted: Mapping[Tool, JsonObject] = {}
    """The definitions to give as far as there is room, most wanted first. The other tools get summaries."""
    more: Sequence[Tool] = ()
    weak: bool = False


def for_query(ranked: Sequence[Tool], more: Sequence[Tool], *, weak: bool) -> Found:
    """Give lean definitions. A large one is worth its tokens only for a best hit that fits well."""
    best = ranked[:0] if weak else ranked[:1]
    lean = {tool: _lean(tool) for tool in ranked if _size(_whole(tool)) <= _HOPELESS_BYTES}
    wanted = {tool: entry for tool, entry in lean.items() if tool in best or _size(entry) <= _STRAY_BYTES}
    return Found(ranked, wanted, more, weak)


def for_browsing(most_useful_first: Sequence[Tool]) -> Found:
    listed = sorted(most_useful_first, key=lambda tool: tool.name)
    return Found(listed, {tool: _whole(tool) for tool in most_useful_first})


def answer(
    named: Sequence[Tool],
    found: Found,
    notes: Sequence[str],
    instructions: Sequence[str],
    call_with: Callable[[Tool], str],
    shape_of: Callable[[Tool], str | None],
) -> Answer:
    """Write the answer. `named` tools are always whole, even past the budget."""

    def completed(tool: Tool, definition: JsonObject) -> JsonObject:
        returns = {"returns": shape} if (shape := shape_of(tool)) else {}
        return {**definition, **returns, "callWith": call_with(tool)}

    def serialized(*first_notes: str) -> bytes:
        note = "\n".join([*first_notes, *notes, *instructions])
        rest = {"more": [tool.name for tool in found.more], "note": note}
        return jsonrpc.encode({"tools": list(entries.values()), **{k: v for k, v in rest.items() if v}})

    entries = {tool: completed(tool, _whole(tool)) for tool in named}
    entries |= {tool: _summary(tool, call_with) for tool in found.tools}
    spare = BUDGET_BYTES - len(serialized(_SHORTENED))
    if spare < 0 and not named:  # the summaries alone are too long for some clients; the others get the best
        spare = BUDGET_BYTES // 2
    for tool, definition in found.wanted.items():
        whole = completed(tool, definition)
        if (extra := _size(whole) - _size(entries[tool])) <= spare:
            entries[tool], spare = whole, spare - extra
    text = serialized() if all("inputSchema" in each for each in entries.values()) else serialized(_SHORTENED)
    warnings = [str(note) for note in notes if isinstance(note, WarningNote)]
    return Answer(text.decode(), {"notes": list(map(str, notes)), "warnings": warnings}, found.weak)


def _size(entry: JsonObject) -> int:
    return len(jsonrpc.encode(entry))


def _whole(tool: Tool) -> JsonObject:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def _lean(tool: Tool) -> JsonObject:
    schema = lean_schema(tool.input_schema, tool.original)
    return {"name": tool.name, "description": lean_text(tool.description), "inputSchema": schema}


def _summary(tool: Tool, call_with: Callable[[Tool], str]) -> JsonObject:
    summary = one_line(tool.description, _SUMMARY_LENGTH)
    return {"name": tool.name, "description": summary, "callWith": call_with(tool)}


def instruction_notes(upstreams: Sequence[ServerCatalog], *, whole: bool) -> list[str]:
    """Return the servers' instructions as notes. Unless `whole`, they share a small budget."""
    instructed = [upstream for upstream in upstreams if upstream.instructions.strip()]
    notes = []
    for upstream in instructed:
        text, share = upstream.instructions.strip(), _BRIEF_INSTRUCTIONS // len(instructed)
        if not whole and len(text) > share:
            text = f'{text[:share].rstrip()}… (the rest: search_tools with only server "{upstream.prefix}")'
        notes.append(f"Instructions from {upstream.prefix}: {text}")
    return notes
