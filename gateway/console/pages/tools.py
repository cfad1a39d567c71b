"""The pages on which a person browses and searches their tools, and reads about one."""

import json

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.lists.directory import one_line
from gateway.catalog.tools import Tool
from gateway.config.schema import BYTES_PER_TOKEN
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.parameters import MOST_ROWS, parameters
from gateway.console.pages.site import Visit
from gateway.console.reports.savings import DEFAULT_VARIANT
from gateway.infra.web.requests import PageError

_TOOLS_PER_SERVER = 8
_SUMMARY_LENGTH = 240


async def _answer(parts: Parts, visit: Visit, arguments: JsonObject) -> tuple[JsonObject, bool, Values]:
    """Search as a model does. Return the answer, whether it is weak, and the values of its raw view."""
    text, _, is_weak = await parts.search.answer(
        arguments, visit.user, DEFAULT_VARIANT, stderr=visit.user.admin
    )
    answer = json.loads(text)
    raw: Values = {
        "tokens": -(-len(text.encode()) // BYTES_PER_TOKEN),
        "json": json.dumps(answer, indent=2, ensure_ascii=False),
    }
    return answer, is_weak, raw


async def _search(parts: Parts, visit: Visit, query: str, server: str | None) -> Values:
    answer, is_weak, raw = await _answer(parts, visit, {"query": query, "server": server})
    visible = parts.catalog.for_user(visit.user)
    hits = filter(None, (visible.tool(hit["name"]) for hit in answer["tools"]))
    return {
        "view": "search",
        "raw": raw,
        "hits": [(tool, one_line(tool.description, _SUMMARY_LENGTH)) for tool in hits],
        "more": answer.get("more", []),
        "is_weak": is_weak,
        "by_keywords": parts.search.mode != "hybrid",
    }


async def _describe(parts: Parts, visit: Visit, tool: Tool) -> Values:
    *_, raw = await _answer(parts, visit, {"names": [tool.name]})
    rows = parameters(tool.input_schema)
    return {
        "view": "tool",
        "raw": raw,
        "heading": tool.name,
        "tool": tool,
        "parameters": rows[:MOST_ROWS],
        "is_cut": len(rows) > MOST_ROWS,
    }


async def _content(parts: Parts, visit: Visit, query: str, server: str | None) -> Values:
    if name := visit.fields.get("name"):
        if (tool := parts.catalog.for_user(visit.user).tool(name)) and tool.for_model:
            return await _describe(parts, visit, tool)
        refusal = PageError("You have no tool of that name. Here is a search for it.", 404)
        return await _search(parts, visit, name, server) | {"query": name, "refusal": refusal}
    if query:
        return await _search(parts, visit, query, server)
    inventory = parts.reports.inventory(visit.user, server, None if server else _TOOLS_PER_SERVER)
    return {"view": "servers", "inventory": inventory}


async def _show(parts: Parts, visit: Visit) -> Values:
    query, named = visit.fields.get("q", "").strip(), visit.fields.get("server")
    upstream = parts.catalog.for_user(visit.user).find_server(named) if named else None
    server = upstream.server if upstream else None
    health = {each.name: each for each in parts.reports.servers.usable_by(visit.user)}
    values: Values = {"query": query, "server": server, "health": health, "raw": None}
    if named and not upstream:
        values["refusal"] = PageError("You have no server of that name. These are the tools that you have.")
    return values | await _content(parts, visit, query, server)


PAGE = Page("/tools", "Tools", "tools.html", _show)
