"""Implements `search_tools`, and keeps the search index in step with the catalogue."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from adapters.protocol.jsonrpc import JsonObject
from adapters.tasks import Tasks
from adapters.turns import Work, in_turns
from gateway.access.identity import User
from gateway.catalog.catalog import Catalog, CatalogChanged
from gateway.catalog.lists import gateway_tools
from gateway.catalog.lists.routes import ListVariant
from gateway.catalog.schemas.arguments import BadArguments, validate_and_coerce
from gateway.catalog.schemas.validation import compile_schema
from gateway.catalog.search import hits
from gateway.catalog.search.documents import Indexed, Searchable, document
from gateway.catalog.search.learning import Learning
from gateway.catalog.search.returns import Returns
from gateway.catalog.search.skipped_servers import SkippedServers
from gateway.catalog.search.suggestions import named_server, unknown_tool
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.team_use import TeamUse
from gateway.catalog.tools import Tool
from gateway.catalog.usefulness import Counts, most_useful_first
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus
from gateway.store import Store
from index import MAX_QUERY_CHARS, Document, Mode, Ranking, SearchIndex, ToolKey, load_embedder

_NO_MODEL = "keyword"
_MAX_BROWSED = 200
_NAMES_CORRECTED = 5  # each is compared with every tool's name
_REST_SECONDS = 0.2
_SEARCHES_AT_ONCE = 3  # enough to keep the threads of the index busy, with no queue in front of them
_STRICT_SCHEMA = {**gateway_tools.SEARCH_SCHEMA, "additionalProperties": False}
_VALIDATOR = compile_schema(_STRICT_SCHEMA)


def open_index(data_dir: Path, model: str | None) -> SearchIndex:
    return SearchIndex(None if model == _NO_MODEL else partial(load_embedder, model), data_dir / "vectors")


class ToolSearch:
    def __init__(
        self,
        open_index: Callable[[str | None], SearchIndex],
        catalog: Catalog,
        current: CurrentConfig,
        bus: EventBus,
        skipped: SkippedServers,
        store: Store,
        use: TeamUse,
    ) -> None:
        """`open_index` opens the index for the embedding model of a given name."""
        self._open_index, self._catalog, self._current, self._skipped = open_index, catalog, current, skipped
        self._model = self._wanted_model()
        self._index = open_index(self._model)
        self.returns = Returns(current)
        self._indexed, self._indexing = Indexed(), asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._searching = asyncio.Semaphore(_SEARCHES_AT_ONCE)
        self._searchers = WeakValueDictionary[str, asyncio.Lock]()
        self._indexed_version: int | None = None
        self._use, self.learning = use, Learning(store, bus, lambda: self._index)
        self._closing, self._following = Tasks(), Tasks()
        bus.subscribe(CatalogChanged, lambda event: self._follow_catalog())

    def _wanted_model(self) -> str | None:
        settings = self._current.config.tool_search
        return settings.model if settings.enabled else _NO_MODEL

    def start(self) -> None:
        self._follow_catalog()
        self._index.start()
        self.learning.restart(enabled=self._learns)

    @property
    def _learns(self) -> bool:
        return self._current.config.tool_search.learn and self._model != _NO_MODEL

    def reconcile(self) -> None:
        """Follow a reload that changed the embedding model or switched learning on or off."""
        if self._model == self._wanted_model():
            if self._learns != self.learning.enabled:
                self.learning.restart(enabled=self._learns)
        else:
            self._closing.spawn(self._index.aclose())
            self._model, self._indexed_version = self._wanted_model(), None
            self._index = self._open_index(self._model)
            self.start()

    async def close(self) -> None:
        await self._following.cancel()
        await self.learning.close()
        await self._index.aclose()
        await self._closing.join()

    @property
    def mode(self) -> Mode:
        is_behind = self._indexed_version is None and self._index.mode == "hybrid"
        return "indexing" if is_behind else self._index.mode

    async def settled(self) -> None:
        """Wait until the catalogue is embedded, or the model is known to be unavailable."""
        await self._update_index()
        await self._index.settled()
        await self.learning.catch_up()

    def called(self, user: User, tool: Tool, *, by_script: bool) -> None:
        """Report the user's successful call of a tool, so that the ranking can learn from it."""
        if tool.for_model:
            self._use.calls[key := ToolKey(tool.server, tool.original)] += 1
            report = self.learning.called_by_script if by_script else self.learning.called
            report(user.id, key)

    def _follow_catalog(self) -> None:
        async def follow() -> None:
            while self._indexed_version != self._catalog.version:
                await self._update_index()
                await asyncio.sleep(_REST_SECONDS)

        if self._follower is None or self._follower.done():
            self._follower = self._following.spawn(follow())

    async def _update_index(self) -> None:
        """Give the index every change that was made before this began."""
        wanted = self._catalog.version
        async with self._indexing:
            if self._indexed_version is None or self._indexed_version < wanted:
                version, tables = (
                    self._catalog.version,
                    {each.tools.table for each in self._catalog.upstreams()},
                )
                await in_turns(self._indexed.follow(tables))
                self._index.replace(self._indexed.documents)
                self._indexed_version = version

    async def answer(
        self,
        arguments: JsonObject,
        user: User,
        variant: ListVariant,
        *,
        learn: bool = False,
        stderr: bool = True,
    ) -> hits.Answer:
        """Run a search, or raise `BadArguments`.

        With `learn`, the user's next call teaches the ranking. With `stderr`, notes may quote a child's.
        """
        # A person's searches run one after another, so each person has at most one in the common queue.
        async with self._searchers.setdefault(user.id, asyncio.Lock()), self._searching:
            return await self._answer(arguments, user, variant, learn, stderr)

    async def _answer(
        self, arguments: JsonObject, user: User, variant: ListVariant, learn: bool, stderr: bool
    ) -> hits.Answer:
        visible = self._catalog.for_user(user)
        arguments = validate_and_coerce(_normalized(arguments), _STRICT_SCHEMA, _VALIDATOR)
        query, names = arguments.get("query", "").strip()[:MAX_QUERY_CHARS], arguments.get("names", [])
        limit = int(min(arguments.get("limit", 0), _MAX_BROWSED))
        upstream = named_server(arguments["server"], visible) if "server" in arguments else None
        named, notes = await in_turns(_by_name(names, visible, upstream))
        found = hits.Found()
        browsing = not query and not names
        if query:
            count = min(limit or self._current.config.tool_search.max_results, gateway_tools.MAX_RESULTS)
            ranking = await self._rank(query, visible, upstream, count)
            ranked, more = (_tools_of(each, visible, named) for each in (ranking.documents, ranking.more))
            found = hits.for_query(ranked, more, weak=ranking.weak)
            notes += _ranking_notes(ranking) if upstream is None or upstream.tools else ()
            if learn:
                self.learning.searched(user.id, ranking)
        elif browsing and upstream:
            found = _browse(upstream, limit or _MAX_BROWSED, self._use.calls, notes)
        elif browsing:
            counts = [f"{each.prefix} ({len(each.tools.for_model)})" for each in visible.servers.values()]
            servers = ", ".join(counts) or "none"
            notes.append(f"Give a query, names or a server. Servers and their tools: {servers}.")
        if learn and (fetched := found.tools if browsing else named):
            self.learning.looked_up(user.id, (ToolKey(tool.server, tool.original) for tool in fetched))
        if upstream:
            searched = asked_for = with_hits = [upstream]
        else:
            searched = list(visible.servers.values())
            asked_for = list(filter(None, map(visible.server_behind, names)))
            with_hits = list(dict.fromkeys(visible.servers[tool.server] for tool in (*named, *found.tools)))
        notes += self._skipped.notes(user, searched, asked_for, query, stderr=stderr)
        instructions = hits.instruction_notes(with_hits, whole=browsing)
        shape_of = partial(self.returns.shape_of, user.id)
        return hits.answer(named, found, notes, instructions, partial(call_with, variant=variant), shape_of)

    async def _rank(
        self, query: str, visible: UserCatalog, upstream: ServerCatalog | None, count: int
    ) -> Ranking:
        upstreams = [upstream] if upstream else visible.servers.values()
        await self._update_index()
        for each in upstreams:  # a table may have been replaced before its documents were made
            await in_turns(each.tools.table.column(document))
        return await self._index.search(query, Searchable.of(upstreams), count, gateway_tools.NAMED_IN_ALL)


def _tools_of(documents: list[Document], visible: UserCatalog, but: list[Tool]) -> list[Tool]:
    return [tool for each in documents if (tool := visible.servers[each.group].tools[each.name]) not in but]


def _ranking_notes(ranking: Ranking) -> list[str]:
    notes: list[str] = [hits.WarningNote(f"Keyword search only: {ranking.reason}.")] if ranking.reason else []
    if not ranking.documents or ranking.weak:
        weak = "No tool fits well; these are only the nearest."
        verdict = weak if ranking.documents else "No tool matches."
        notes.append(f"{verdict} Try other words, or give only `server` to browse.")
    return notes


def call_with(tool: Tool, variant: ListVariant) -> str:
    if variant.route.kind == "names" or (variant.shows_apps and tool.view_uri):
        return tool.name
    return gateway_tools.CALL_READ if tool.read_only else gateway_tools.CALL


def _normalized(arguments: JsonObject) -> JsonObject:
    """Drop the nulls and empty strings that models send, and make a list of `names` given as a string."""
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    if isinstance(names := given.get("names"), str) and not names.lstrip().startswith("["):
        given["names"] = names.replace(",", " ").split(maxsplit=gateway_tools.MAX_RESULTS)
    return given


def _by_name(
    names: list[str], visible: UserCatalog, upstream: ServerCatalog | None
) -> Work[tuple[list[Tool], list[str]]]:
    if len(names) > gateway_tools.MAX_RESULTS:
        raise BadArguments(f"names holds more than {gateway_tools.MAX_RESULTS} entries")
    named, unknown = [], []
    for name in names:
        # Descriptions show names without their prefix, so an unprefixed one fetches every tool so named.
        among = (each.tools for each in ([upstream] if upstream else visible.servers.values()))
        tools = [tool] if (tool := visible.tool(name)) else [each[name] for each in among if name in each]
        if tools := [tool for tool in tools if tool.for_model]:
            named += tools
        elif not ((behind := visible.server_behind(name)) and behind.listing.needs_auth):
            unknown.append(name)
        yield
    notes = []
    for name in unknown[:_NAMES_CORRECTED]:
        notes.append((yield from unknown_tool(name, visible)))
    if rest := unknown[_NAMES_CORRECTED:]:
        notes.append(f"Also unknown: {', '.join(f'{name!r:.100}' for name in rest)}.")
    return list(dict.fromkeys(named)), notes


def _browse(upstream: ServerCatalog, limit: int, use: Counts, notes: list[str]) -> hits.Found:
    tools = most_useful_first(upstream.model_tools, use)
    if rest := tools[limit:]:
        notes.append(f"{len(rest)} more: {' '.join(sorted(tool.name for tool in rest))}")
    return hits.for_browsing(tools[:limit])
