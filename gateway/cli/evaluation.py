"""Measures search on labelled queries."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from statistics import mean

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.config.source import LINE_BREAK

Search = Callable[[JsonObject], Awaitable[JsonObject]]
"""Takes the arguments of `search_tools`, and returns its answer with `warnings`. Bad arguments get none."""

_EXAMPLE = '{"query": "open a bug report", "relevant": ["github__create_issue"]}'


class BadQueries(Exception):
    """The file of queries is invalid. The message has a line for each fault."""


@dataclass(frozen=True)
class Case:
    line: int
    query: str
    relevant: list[str]


def read_cases(text: str) -> list[Case]:
    cases, faults = [], []
    for number, line in enumerate(LINE_BREAK.split(text), start=1):
        if line.strip():
            try:
                cases.append(_case(number, line))
            except ValueError as error:
                faults.append(f"line {number}: {error}")
    if faults or not cases:
        shown = "\n".join(faults[:20]) or "It is empty."
        raise BadQueries(f"{shown}\nWrite one query a line: {_EXAMPLE}")
    return cases


def _case(number: int, line: str) -> Case:
    try:
        fields = jsonrpc.decode_strictly(line)  # as the gateway reads a search
    except jsonrpc.MALFORMED:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("is not a JSON object.")
    query, relevant = fields.get("query"), fields.get("relevant")
    relevant = [relevant] if isinstance(relevant, str) else relevant
    if not isinstance(query, str) or not query.strip():
        raise ValueError('has no "query".')
    if not isinstance(relevant, list) or not relevant or not all(isinstance(n, str) and n for n in relevant):
        raise ValueError('has no "relevant" with the names of the right tools.')
    return Case(number, query, relevant)


async def evaluate(cases: list[Case], search: Search, limit: int) -> JsonObject:
    """Run the queries and score the results. A query for a tool that the catalogue lacks is a miss."""
    labels = dict.fromkeys(label for case in cases for label in case.relevant)
    exposed = {label: await _exposed_names(label, search) for label in labels}
    ranks, misses, in_tail, notes = [], [], [], set()
    for case in cases:
        answer = await search({"query": case.query, "limit": limit})
        found, right = _names(answer), {name for label in case.relevant for name in exposed[label]}
        ranks.append(next((rank for rank, name in enumerate(found, start=1) if name in right), 0))
        if not ranks[-1]:
            misses.append({"line": case.line, "query": case.query, "relevant": case.relevant, "found": found})
            in_tail += [case.line] if right.intersection(answer.get("more", ())) else []
        notes.update(answer.get("warnings", ()))
    return {
        "queries": len(cases),
        "limit": limit,
        "hitAt1": round(100 * mean(rank == 1 for rank in ranks), 1),
        "hitAtLimit": round(100 * mean(rank > 0 for rank in ranks), 1),
        "shownWithTail": round(100 * (len(cases) - len(misses) + len(in_tail)) / len(cases), 1),
        "meanReciprocalRank": round(mean(1 / rank if rank else 0 for rank in ranks), 3),
        "unknownTools": [label for label, names in exposed.items() if not names],
        "notes": sorted(notes),
        "misses": misses,
        "linesInTail": in_tail,
    }


async def _exposed_names(label: str, search: Search) -> list[str]:
    """Resolve a label to exposed names. It is `server__tool`, `server/tool`, or `tool` on any server."""
    readings: list[JsonObject] = [{"names": [label]}]
    readings += ({"server": label[:at], "names": [label[at + 1 :]]} for at, c in enumerate(label) if c == "/")
    for arguments in readings:
        if names := _names(await search(arguments)):
            return names
    return []


def _names(answer: JsonObject) -> list[str]:
    return [tool["name"] for tool in answer.get("tools", ())]
