"""Suggests similar names when a model names something that does not exist."""

from collections.abc import Mapping

from rapidfuzz import fuzz, process, utils

from gateway.catalog.schemas.arguments import BadArguments
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.upstream.names import SEPARATOR

_COUNT = 3
_LEAST_SIMILARITY = 55


def nearest(wrong: str, spellings: Mapping[str, str]) -> list[str]:
    """Return the names most like `wrong`. `spellings` maps each spelling to the name to suggest for it."""
    scored = [
        (-score, spellings[spelling])
        # The second scorer forgives words in another order: issue_create for create_issue.
        for scorer in (fuzz.ratio, fuzz.token_sort_ratio)
        for spelling, score, _ in process.extract(
            wrong[:200],
            list(spellings),
            scorer=scorer,
            processor=utils.default_process,
            limit=_COUNT * 2,
            score_cutoff=_LEAST_SIMILARITY,
        )
    ]
    return list(dict.fromkeys(name for _, name in sorted(scored)))[:_COUNT]


def named_server(name: str, visible: UserCatalog) -> ServerCatalog:
    """Return the user's server of this name, or raise `BadArguments` with the nearest ones."""
    if upstream := visible.find_server(name):
        return upstream
    servers = nearest(name, {prefix: prefix for prefix in visible.by_prefix}) or list(visible.by_prefix)[:50]
    advice = ", ".join(servers) or "again once one is added"
    raise BadArguments(f"there is no server {name!r:.100}; try {advice}")


def unknown_tool(name: str, visible: UserCatalog, server: str | None = None) -> str:
    """Return the "Unknown tool" message. It suggests only the user's tools, as the route names them."""
    tools = [tool for tool in visible.tools.values() if tool.for_model and server in (None, tool.server)]
    if server:
        suggested = nearest(name, {tool.original: tool.original for tool in tools})
    else:
        bare = name.rpartition(SEPARATOR)[2]
        elsewhere = [tool.name for tool in tools if tool.original in (name, bare)]
        spellings = {tool.name if SEPARATOR in name else tool.original: tool.name for tool in tools}
        similar = nearest(name, {**spellings, **{tool.name: tool.name for tool in tools}})
        suggested = list(dict.fromkeys([*elsewhere, *similar]))[: max(_COUNT, min(len(elsewhere), 10))]
    return f"Unknown tool {name!r:.200}." + (f" Did you mean: {', '.join(suggested)}?" if suggested else "")
