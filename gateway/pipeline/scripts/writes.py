"""Remembers a script's calls of tools that are not read-only, so that a retry need not repeat them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import object_at
from gateway.pipeline.call import ToolCall

_MOST_MEMBERS, _MOST_PIECES, _LONGEST_VALUE = 12, 100, 80


def is_write(call: ToolCall) -> bool:
    """Whether the call went out to a tool that may change something."""
    return call.was_sent and call.to.tool is not None and not call.to.tool.read_only


class Writes:
    def __init__(self) -> None:
        self._ran: list[tuple[str, str]] = []
        self._in_doubt: list[tuple[str, str]] = []

    def note(self, call: ToolCall) -> None:
        """Note a call that has ended. Even one that answered with an error may have done part of its work."""
        # A server that asks for an account has not run the call.
        if is_write(call) and call.to.tool and call.record.outcome != "unconnected":
            kind = self._ran if call.record.outcome == "ok" else self._in_doubt
            kind.append((call.to.tool.name, _abridged(call.arguments)))

    def __bool__(self) -> bool:
        return bool(self._ran or self._in_doubt)

    def _sections(self) -> list[tuple[str, list[tuple[str, str]]]]:
        sections = (("may have run", self._in_doubt), ("ran", self._ran))
        return [(what, calls) for what, calls in sections if calls]

    def summary(self) -> str:
        """Count the writes by tool. This holds no arguments, so the audit trail may have it."""
        return "; ".join(f"writes that {what}: {_counted(calls)}" for what, calls in self._sections())

    def warning(self) -> str:
        return f"Before a retry, mind the {self.summary()}."

    def __str__(self) -> str:
        if not self:
            return "No write ran."
        lines = [self.warning()]
        for what, calls in self._sections():
            lines += [f"{what.capitalize()}:", *(f"- {tool} {arguments}" for tool, arguments in calls)]
        return "\n".join(lines)


def _counted(calls: list[tuple[str, str]]) -> str:
    return ", ".join(f"{count} of {tool}" for tool, count in Counter(tool for tool, _ in calls).items())


def _abridged(arguments: object) -> str:
    """Cut each value, and not the whole, so that a long body does not hide the number that follows it."""
    pieces = _pieces(object_at(arguments))
    return "".join(islice(pieces, _MOST_PIECES)) + "…" * any(pieces)


def _pieces(value: object) -> Iterator[str]:
    if not isinstance(value, dict):
        yield _cut(value)
        return
    yield "{"
    for position, (name, member) in enumerate(islice(value.items(), _MOST_MEMBERS)):
        yield f"{',' * bool(position)}{_cut(name)}:"
        yield from _pieces(member)
    yield ",…}" if len(value) > _MOST_MEMBERS else "}"


def _cut(value: object) -> str:
    text = jsonrpc.encode(value[: _LONGEST_VALUE + 1] if isinstance(value, str) else value)
    return text[:_LONGEST_VALUE].decode(errors="ignore") + "…" * (len(text) > _LONGEST_VALUE)
