"""Knows what each tool returns: by its output schema, or else by a person's own earlier results."""

import time
from itertools import islice
from typing import NamedTuple

from cachetools import FIFOCache

from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.mcp import RETURNS_KEY
from gateway.catalog.search import shapes
from gateway.catalog.tools import Tool
from gateway.config.current import CurrentConfig

_MOST_SHAPES, _MOST_USES_OF_A_TOOL, _MOST_ARGUMENTS = 20_000, 8, 20
_FRESH_SECONDS = 600.0


class Use(NamedTuple):
    """A way to call a tool. Arguments such as `method` or `fields` change what comes back."""

    choices: str
    """The required arguments that pick from an `enum`, as "method=get". They are the schema's own words."""
    names_hash: int

    @classmethod
    def of(cls, tool: Tool, arguments: JsonObject) -> "Use":
        schema, names, choices = tool.input_schema, sorted(islice(arguments, _MOST_ARGUMENTS)), []
        for name in names:
            options = object_at(schema, "properties", name).get("enum")
            if isinstance(options, list) and arguments[name] in options and _is_required(schema, name):
                choices.append(f"{name:.40}={arguments[name]!s:.40}")
        return cls(",".join(choices), hash(tuple(names)))


def _is_required(schema: JsonObject, name: str) -> bool:
    return isinstance(required := schema.get("required"), list) and name in required


class _Seen(NamedTuple):
    shape: str
    size: int
    stale_at: float


class Returns:
    """A server may name fields after a person's own data, so nobody else gets a shape that was seen."""

    def __init__(self, current: CurrentConfig) -> None:
        self._current = current
        self._seen = FIFOCache[tuple[str, str, str], dict[Use, _Seen]](_MOST_SHAPES, getsizeof=len)

    def _uses(self, user: str, tool: Tool) -> dict[Use, _Seen]:
        return self._seen.get((user, tool.server, tool.original), {})

    def wants(self, user: str, tool: Tool, use: Use, size: int) -> bool:
        """Whether a result of this size is worth reading. A larger one may have fields that were missing."""
        seen = self._uses(user, tool).get(use)
        is_news = seen is None or size > seen.size * 1.2 or time.monotonic() > seen.stale_at
        return is_news and self._current.config.scripts.enabled

    def saw(self, user: str, tool: Tool, use: Use, size: int, value: bytes) -> None:
        uses, shape = dict(self._uses(user, tool)), shapes.of_result(value)
        if (seen := uses.pop(use, None)) and size < seen.size and shapes.is_vague(shape):
            shape = seen.shape  # an empty list says less than a full one did
        uses[use] = _Seen(shape, size, time.monotonic() + _FRESH_SECONDS)
        self._seen[user, tool.server, tool.original] = dict(list(uses.items())[-_MOST_USES_OF_A_TOOL:])

    def forget(self, user: str) -> None:
        for key in [key for key in self._seen if key[0] == user]:
            del self._seen[key]

    def shape_of(self, user: str, tool: Tool) -> str | None:
        if not self._current.config.scripts.enabled:
            return None  # only a script has a use for it
        schema = object_at(tool.definition, "outputSchema") or object_at(
            tool.definition, "_meta", RETURNS_KEY
        )
        declared = shapes.of_schema(schema) if schema else None
        if declared and not shapes.is_vague(declared):
            return declared
        return _on_one_line(self._uses(user, tool)) or declared


def _on_one_line(uses: dict[Use, _Seen]) -> str:
    """Give the fullest shape for each choice that was made, and each shape once."""
    fullest = {
        use.choices: seen.shape for use, seen in sorted(uses.items(), key=lambda each: len(each[1].shape))
    }
    by_shape: dict[str, list[str]] = {}
    for choices, shape in sorted(fullest.items()):
        by_shape.setdefault(shape, []).append(choices)
    return "; ".join(
        f"for {' or '.join(each)}: {shape}" if all(each) else shape for shape, each in by_shape.items()
    )
