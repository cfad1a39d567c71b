"""Suggests similar names when a model names something that does not exist."""

from collections.abc import Iterable
from itertools import compress

from rapidfuzz import fuzz, process, utils

from adapters.turns import Work
from gateway.catalog.schemas.arguments import BadArguments
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tools
from gateway.catalog.user_catalog import UserCatalog
from gateway.upstream.names import SEPARATOR

_COUNT = 3
_LEAST_SIMILARITY = 55
_COMPARED_LENGTH = 200


def _plain(name: str) -> str:
    return utils.default_process(name[:_COMPARED_LENGTH])


def _sorted_words(name: str) -> str:
    """Spell a name so that the order of its words is forgiven: issue_create for create_issue."""
    return " ".join(sorted(_plain(name).split()))


# Each way of spelling a name, with the columns that hold a tool's exposed and original name so spelled.
_SPELLINGS = (
    (_plain, lambda tool: _plain(tool.name), lambda tool: _plain(tool.original)),
    (_sorted_words, lambda tool: _sorted_words(tool.name), lambda tool: _sorted_words(tool.original)),
)


def _closest(wrong: str, spellings: Iterable[str]) -> list[tuple[float, int]]:
    """Return the negated similarity and the position of the spellings most like `wrong`."""
    found = process.extract(
        wrong, list(spellings), scorer=fuzz.ratio, limit=_COUNT, score_cutoff=_LEAST_SIMILARITY
    )
    return [(-score, position) for _, score, position in found]


def _best(scored: Iterable[tuple[float, str]]) -> list[str]:
    return list(dict.fromkeys(name for _, name in sorted(scored)))[:_COUNT]


def _nearest_tools(wrong: str, among: list[Tools], *, exposed: bool, original: bool) -> Work[list[str]]:
    """Compare `wrong` with exposed names, original ones, or both. With both, suggest the exposed ones."""
    scored = []
    for tools in filter(None, among):
        listed = tools.as_list()
        for spell, *columns in _SPELLINGS:
            for column in compress(columns, (exposed, original)):
                yield from tools.table.column(column)
                yield
                for score, position in _closest(spell(wrong), tools.each(column)):
                    scored.append((score, listed[position].name if exposed else listed[position].original))
    return _best(scored)


def named_server(name: str, visible: UserCatalog) -> ServerCatalog:
    """Return the user's server of this name, or raise `BadArguments` with the nearest ones."""
    if upstream := visible.find_server(name):
        return upstream
    prefixes = list(visible.by_prefix)
    close = (
        each for spell in (_plain, _sorted_words) for each in _closest(spell(name), map(spell, prefixes))
    )
    servers = _best((score, prefixes[position]) for score, position in close) or prefixes[:50]
    advice = ", ".join(servers) or "again once one is added"
    raise BadArguments(f"there is no server {name!r:.100}; try {advice}")


def unknown_tool(name: str, visible: UserCatalog, server: str | None = None) -> Work[str]:
    """Return the "Unknown tool" message. It suggests only the user's tools, as the route names them."""
    among = [each.tools.for_model for each in visible.servers.values() if server in (None, each.server)]
    if server:
        suggested = yield from _nearest_tools(name, among, exposed=False, original=True)
    else:
        originals = {name, name.rpartition(SEPARATOR)[2]}
        elsewhere = sorted(tools[each].name for tools in among for each in originals if each in tools)
        similar = yield from _nearest_tools(name, among, exposed=True, original=SEPARATOR not in name)
        suggested = list(dict.fromkeys([*elsewhere, *similar]))[: max(_COUNT, min(len(elsewhere), 10))]
    return f"Unknown tool {name!r:.200}." + (f" Did you mean: {', '.join(suggested)}?" if suggested else "")
