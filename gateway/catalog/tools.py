"""One server's tools, laid out so that any number of people can each have a different part of them.

A `ToolTable` holds the tools once. `Tools` is a selection of its rows, at one bit for each. Whatever is
derived from a tool is a column of the table, so a person's list or search only picks from columns.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from mcp.shared.inbound import x_mcp_header_map

from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.turns import Work, at_once
from gateway.access.policy import matches
from gateway.catalog import uris
from gateway.catalog.annotations import says_read_only
from gateway.catalog.rules import Rules, RuleTable
from gateway.catalog.schemas.arguments import validator_for_upstream
from gateway.catalog.schemas.validation import Validator
from gateway.config import ServerConfig
from gateway.config.presets.phrases import phrases_for
from gateway.upstream import names

T = TypeVar("T")

ROWS_PER_STEP = 200
_PATTERNS_KEPT = 8_192
_WILDCARD = re.compile(r"[*?[]")
_DIGITS_TO_FLAGS, _FLAGS_TO_DIGITS = bytes.maketrans(b"01", b"\0\1"), bytes.maketrans(b"\0\1", b"01")


class ToolSettings(NamedTuple):
    """All in the configuration that a server's `Tool`s depend on."""

    server: str
    prefix: str
    max_name_length: int
    read_only: tuple[str, ...]
    server_description: str
    search_phrases: tuple[tuple[str, tuple[str, ...]], ...]
    rules: RuleTable

    @classmethod
    def of(cls, server: str, prefix: str, entry: ServerConfig, max_name_length: int) -> "ToolSettings":
        phrases = tuple({**phrases_for(entry.args), **entry.search_phrases}.items())
        rules = RuleTable.of(entry.tool_rules)
        return cls(server, prefix, max_name_length, entry.read_only_tools, entry.description, phrases, rules)


@dataclass(frozen=True, eq=False)
class Tool:
    server: str
    prefix: str
    name: str
    """The exposed name, `prefix__name`."""
    original: str
    listed: JsonObject
    """The server's own definition, as far as review lets it through."""
    rules: Rules | None
    definition: JsonObject
    """That with the rules applied, still under the server's own name."""
    read_only: bool
    for_model: bool
    for_app: bool
    view_uri: str | None
    server_description: str
    search_phrases: tuple[str, ...]
    derived: dict[object, Any] = field(default_factory=dict, repr=False)
    """The tool's value in each column. The next listing's table takes an unchanged tool over with these."""

    @property
    def description(self) -> str:
        return str(self.definition.get("description", ""))

    @property
    def input_schema(self) -> JsonObject:
        return object_at(self.definition, "inputSchema")

    @property
    def listed_schema(self) -> JsonObject:
        return object_at(self.listed, "inputSchema")

    @property
    def exposed(self) -> JsonObject:
        """The definition as the gateway lists it beside other servers' tools."""
        exposed = {**self.definition, "name": self.name}
        if self.view_uri:
            exposed["_meta"] = uris.with_exposed_view(self.prefix, self.definition["_meta"])
        return exposed

    @cached_property
    def validator(self) -> Validator | None:
        """The check by the server's own schema."""
        return validator_for_upstream(self.listed_schema)

    @cached_property
    def header_marks(self) -> dict[tuple[str, ...], str]:
        """The arguments that the modern era repeats in `Mcp-Param-*` headers."""
        return x_mcp_header_map(self.listed_schema)


def _make_tool(settings: ToolSettings, name: str, listed: JsonObject, phrases: tuple[str, ...]) -> Tool:
    rules = settings.rules.for_tool(listed)
    definition = rules.applied_to(listed) if rules else listed
    original, meta = definition["name"], object_at(definition, "_meta")
    annotated = says_read_only(definition)
    visibility = object_at(meta, "ui").get("visibility")
    parties = visibility if isinstance(visibility, list) else ("model", "app")
    return Tool(
        settings.server,
        settings.prefix,
        name,
        original,
        listed,
        rules,
        definition,
        (annotated or matches(original, settings.read_only)) and not (rules and rules.read_only is False),
        "model" in parties,
        "app" in parties,
        uris.view_uri(meta),
        settings.server_description,
        phrases,
    )


def _bits(values: Iterable[object]) -> int:
    return int(b"0" + bytes(map(bool, values)).translate(_FLAGS_TO_DIGITS)[::-1], 2)


class ToolTable:
    """The tools in the order of their exposed names. In a set of rows, bit `n` stands for row `n`."""

    def __init__(self, settings: ToolSettings, tools: list[Tool], like: "ToolTable | None" = None) -> None:
        self.settings, self.tools = settings, tools
        self.originals = [tool.original for tool in tools]
        is_named_alike = like is not None and like.settings == settings and like.originals == self.originals
        self._names: _Names = like._names if like and is_named_alike else _Names(tools)
        self.row_of, self.row_of_exposed = self._names.row_of, self._names.row_of_exposed
        self.every = (1 << len(tools)) - 1
        self.read_only = _bits([tool.read_only for tool in tools])
        self.for_model = _bits([tool.for_model for tool in tools])
        self.for_app = _bits([tool.for_app for tool in tools])
        self.with_view = _bits([tool.view_uri is not None for tool in tools])
        self._columns: dict[object, list[Any]] = {}

    def matching(self, patterns: Iterable[str]) -> int:
        """The rows whose original name matches one of the patterns."""
        rows = 0
        for pattern in patterns:
            rows |= self.every if pattern == "*" else self._names.matching(pattern)
        return rows

    def column(self, derive: Callable[[Tool], T]) -> Work[list[T]]:
        """Return `derive` of each tool. It is computed once for a tool, so it may depend on nothing else."""
        column = self._columns.setdefault(derive, [])
        while (done := len(column)) < len(self.tools):
            for tool in self.tools[done : done + ROWS_PER_STEP]:
                if derive not in tool.derived:
                    tool.derived[derive] = derive(tool)
                column.append(tool.derived[derive])
            yield
        return column


class _Names:
    """Finds rows by name. Tables with the same names share this."""

    def __init__(self, tools: list[Tool]) -> None:
        self.row_of = {tool.original: row for row, tool in enumerate(tools)}
        self.row_of_exposed = {tool.name: row for row, tool in enumerate(tools)}
        self._matched = LRUCache[str, int](_PATTERNS_KEPT)

    def matching(self, pattern: str) -> int:
        if not _WILDCARD.search(pattern):
            return 1 << self.row_of[pattern] if pattern in self.row_of else 0
        if pattern not in self._matched:
            self._matched[pattern] = _bits(map(re.compile(translate(pattern)).match, self.row_of))
        return self._matched[pattern]


def make_table(
    settings: ToolSettings, definitions: Iterable[JsonObject], like: ToolTable | None = None
) -> Work[ToolTable]:
    """Make a table, and take over from `like` each tool that is the same there."""
    by_name = {definition["name"]: definition for definition in definitions}
    former = {tool.original: tool for tool in like.tools} if like and like.settings == settings else {}
    yield
    if former.keys() == by_name.keys():
        exposed = {original: tool.name for original, tool in former.items()}
    else:
        exposed = names.exposed_names(settings.prefix, by_name, settings.max_name_length)
    yield
    phrases, made = dict(settings.search_phrases), 0
    tools = []
    for original in sorted(exposed, key=exposed.__getitem__):
        tool, name, definition = former.get(original), exposed[original], by_name[original]
        if not (tool and tool.listed is definition and tool.name == name):
            if made % ROWS_PER_STEP == 0:
                yield
            tool, made = _make_tool(settings, name, definition, phrases.get(original, ())), made + 1
        tools.append(tool)
    yield
    return ToolTable(settings, tools, like)


class Tools(Mapping[str, Tool]):
    """Some rows of a table, by the server's own names for the tools."""

    __slots__ = ("rows", "table")

    def __init__(self, table: ToolTable, rows: int) -> None:
        self.table, self.rows = table, rows

    def only(self, rows: int) -> "Tools":
        return Tools(self.table, self.rows & rows)

    def without(self, rows: int) -> "Tools":
        return Tools(self.table, self.rows & ~rows)

    @property
    def for_model(self) -> "Tools":
        return self.only(self.table.for_model)

    def each(self, derive: Callable[[Tool], T]) -> Iterable[T]:
        """Return these tools' values in a column of the table."""
        return self._pick(at_once(self.table.column(derive))) if self.rows else ()

    def _pick(self, column: list[T]) -> Iterator[T]:
        if self.rows == self.table.every:
            return iter(column)
        return compress(column, f"{self.rows:b}".encode().translate(_DIGITS_TO_FLAGS)[::-1])

    def _at(self, row: int | None) -> Tool | None:
        return self.table.tools[row] if row is not None and self.rows >> row & 1 else None

    def exposed_as(self, name: str) -> Tool | None:
        return self._at(self.table.row_of_exposed.get(name))

    def __getitem__(self, original: str) -> Tool:
        if tool := self._at(self.table.row_of.get(original)):
            return tool
        raise KeyError(original)

    def __iter__(self) -> Iterator[str]:
        return self._pick(self.table.originals)

    def __len__(self) -> int:
        return self.rows.bit_count()

    def as_list(self) -> list[Tool]:
        return list(self._pick(self.table.tools))
