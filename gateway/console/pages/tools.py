"""The page on which a person browses their tools, and searches them as their model would."""

import json

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.schemas.arguments import BadArguments
from gateway.config.schema import BYTES_PER_TOKEN
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.savings import DEFAULT_VARIANT
from gateway.infra.web.requests import PageError

_TOOLS_PER_SERVER = 8


async def _search(parts: Parts, visit: Visit, arguments: JsonObject) -> Values:
    try:
        text, _ = await parts.search.answer(arguments, visit.user, DEFAULT_VARIANT, stderr=visit.user.admin)
    except BadArguments as error:
        raise PageError(f"That search cannot be made: {error}.") from None
    answer = json.loads(text)
    return {
        "hits": answer["tools"],
        "note": answer.get("note"),
        "tokens": -(-len(text.encode()) // BYTES_PER_TOKEN),
        "json": json.dumps(answer, indent=2, ensure_ascii=False),
    }


async def _show(parts: Parts, visit: Visit) -> Values:
    fields = visit.fields
    query, name, server = fields.get("q", "").strip(), fields.get("name"), fields.get("server")
    inventory = parts.reports.inventory(visit.user, server, None if server else _TOOLS_PER_SERVER)
    arguments: JsonObject = {"names": [name]} if name else {"query": query, "server": server}
    result = await _search(parts, visit, arguments) if name or query else None
    return {"query": query, "server": server, "inventory": inventory, "result": result}


PAGE = Page("/tools", "Tools", "tools.html", _show)
