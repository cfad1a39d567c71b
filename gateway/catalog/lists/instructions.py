"""Writes the instructions that a client gets when it connects, short enough that it cuts nothing itself."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.routes import WITH_SEARCH
from gateway.catalog.server_catalog import ServerCatalog

READ_INSTRUCTIONS = "read_instructions"
MAX_LENGTH = 4_096
"""Where Claude Code cuts a server's instructions. Like every length here, it is in UTF-16 units."""

_NAMES_LENGTH = 450  # for a line's list of servers
_LEAST_SHARE = 30  # an excerpt shorter than this says nothing
_CUT = " […]"
_LAST_WORD = re.compile(r"\s\S{0,20}\Z")


class Instructions(NamedTuple):
    text: str
    is_cut: bool = False


def for_route(context: ListContext) -> Instructions:
    """Return a route's instructions. A deferred server's own come with its search results instead."""
    if context.route.server and context.upstreams:
        own = (upstream := context.upstreams[0]).instructions
        # If the server has a tool of our tool's name, there is no way to offer the rest.
        if _length(own) <= MAX_LENGTH or READ_INSTRUCTIONS in upstream.tools:
            return Instructions(own)
    prefixes = [upstream.prefix for upstream in context.upstreams]
    lines = [f"Tools of these servers: {_names(prefixes) or 'none yet'}."]  # all that Codex shows up front
    texts, fetch = texts_of(context.upstreams), f"{READ_INSTRUCTIONS} with `server`"
    if context.kind in WITH_SEARCH:
        fetch = "search_tools with only `server`"
        how = "by its name" if context.kind == "names" else "with call_read_tool or call_tool"
        lines.append(
            f"Most are listed by name only. Get a tool's definition with search_tools, then call it {how}."
        )
        deferred = {upstream.prefix for upstream in context.deferred}
        if later := [prefix for prefix in texts if prefix in deferred]:
            lines.append(f"{fetch} also gives the instructions of: {_names(later)}.")
        texts = {prefix: text for prefix, text in texts.items() if prefix not in deferred}
    return _fitted("\n".join(lines), texts, fetch)


def texts_of(upstreams: Iterable[ServerCatalog]) -> dict[str, str]:
    """Return the instructions of those servers that have any, by prefix."""
    return {each.prefix: text for each in upstreams if (text := each.instructions.strip())}


def sections(texts: Mapping[str, str]) -> str:
    return "".join(f"\n\n## {prefix}\n{text}" for prefix, text in texts.items())


def _fitted(head: str, texts: Mapping[str, str], fetch: str) -> Instructions:
    """Put the servers' texts under `head`, cut to fit. `fetch` is the call that gives one of them whole."""
    lengths = {prefix: _length(text) for prefix, text in texts.items()}
    room = MAX_LENGTH - _length(head + sections(dict.fromkeys(texts, "")))
    if sum(lengths.values()) <= room:
        return Instructions(head + sections(texts))
    # This goes above the texts, so that it survives in a client that cuts earlier.
    advice = f"\nInstructions that end in{_CUT} are cut. Before you use that server, get the rest: {fetch}."
    share = _fair_share(list(lengths.values()), room - _length(advice))
    if share < _LEAST_SHARE:
        head += f"\nBefore you use one of these servers, get its instructions from {fetch}: "
        return Instructions(f"{head}{_names(list(texts), MAX_LENGTH - _length(head) - 1)}.", is_cut=True)
    cut = {prefix: _cut(text, share) if lengths[prefix] > share else text for prefix, text in texts.items()}
    return Instructions(head + advice + sections(cut), is_cut=True)


def _fair_share(lengths: Sequence[int], room: int) -> int:
    """Return the length to cut texts to, so that they fit `room`. Short ones leave their part to the rest."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return share
        room -= length
    return max(lengths)


def _cut(text: str, length: int) -> str:
    """Cut a text to `length` with its mark: between words if it has them, and never inside a character."""
    units = text[:length].encode("utf-16-le")[: 2 * (length - len(_CUT))]
    return _LAST_WORD.sub("", units.decode("utf-16-le", "ignore")).rstrip() + _CUT


def _length(text: str) -> int:
    """Return the length as JavaScript counts it. Of a text far too long, only enough is read to show that."""
    return len(text[: 2 * MAX_LENGTH].encode("utf-16-le")) // 2


def _names(prefixes: Sequence[str], room: int = _NAMES_LENGTH) -> str:
    if len(text := ", ".join(prefixes)) <= room:
        return text
    shown = text[: room - len(f" and {len(prefixes)} more")].split(", ")[:-1]
    return f"{', '.join(shown)} and {len(prefixes) - len(shown)} more"
