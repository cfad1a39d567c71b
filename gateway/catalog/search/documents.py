"""The catalogue's tools as the index's documents."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from adapters.protocol.jsonrpc import object_at
from adapters.turns import Work
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool, Tools, ToolTable
from index import Document


def document(tool: Tool) -> Document:
    properties = object_at(tool.input_schema, "properties")
    parameters = " ".join(f"{name} {object_at(p).get('description', '')}" for name, p in properties.items())
    title = tool.definition.get("title") or object_at(tool.definition, "annotations").get("title", "")
    return Document(
        name=tool.original,
        group=tool.server,
        description=tool.description,
        parameters=parameters,
        group_description=tool.server_description,
        title=title,
        aliases=(tool.name, f"{tool.prefix}__{tool.original}"),
        phrases=tool.search_phrases,
    )


@dataclass(frozen=True)
class Searchable:
    """The documents of some servers' tools for the model. They are picked from tables, not copied."""

    selections: tuple[tuple[ToolTable, int], ...]

    @classmethod
    def of(cls, upstreams: Iterable[ServerCatalog]) -> "Searchable":
        return cls(tuple((each.tools.table, each.tools.for_model.rows) for each in upstreams))

    def __iter__(self) -> Iterator[Document]:
        return chain.from_iterable(Tools(table, rows).each(document) for table, rows in self.selections)


class Indexed:
    """The documents of all tables in use, each counted for every table that has it."""

    def __init__(self) -> None:
        self.documents: Counter[Document] = Counter()
        self._tables: set[ToolTable] = set()

    def follow(self, tables: set[ToolTable]) -> Work[None]:
        """Count the new tables in and the former ones out. Only one of these may run at a time."""
        for table in tables - self._tables:
            yield from table.column(document)
            self.documents.update(_documents(table))
            self._tables.add(table)
            yield
        for table in self._tables - tables:
            for each in _documents(table):
                if count := self.documents.pop(each) - 1:
                    self.documents[each] = count
            self._tables.remove(table)
            yield


def _documents(table: ToolTable) -> Iterable[Document]:
    return Tools(table, table.for_model).each(document)
