"""Orders a server's tools by how useful they are, for wherever there is no room for all of them."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from gateway.catalog.tools import Tool, ToolTable

Counts = Mapping[tuple[str, str], int]
"""A number for each tool that the team uses, by its server and its original name."""


def most_useful_first(tools: list[Tool], use: Counts) -> list[Tool]:
    """Sort by the team's use, and then by the name's length: a server's main tools have the short names."""
    return sorted(tools, key=lambda tool: (-use.get((tool.server, tool.original), 0), len(tool.original)))


def levels(calls: Counts) -> Counts:
    """Turn numbers of calls into steps of a factor of four, which ordinary ups and downs seldom cross."""
    return {tool: (count.bit_length() + 1) // 2 for tool, count in calls.items() if count}


class Usefulness:
    """An order that does not change, and is worked out once for all who see a table."""

    def __init__(self, use: Counts) -> None:
        self.use = use
        self._orders = WeakKeyDictionary[ToolTable, list[str]]()

    def order(self, table: ToolTable) -> list[str]:
        """Return the original names of a table's tools, most useful first."""
        if table not in self._orders:
            self._orders[table] = [tool.original for tool in most_useful_first(table.tools, self.use)]
        return self._orders[table]
