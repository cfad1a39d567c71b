"""Browsing a person's tools, and searching them as their model would."""

import json

from starlette.responses import Response

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.schemas.arguments import BadArguments
from gateway.catalog.search.search import ToolSearch
from gateway.config.schema import BYTES_PER_TOKEN
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Reports
from gateway.console.reports.savings import DEFAULT_VARIANT
from gateway.infra.web.requests import PageError

_TOOLS_PER_SERVER = 8


def add_tools(site: Site, layout: Layout, reports: Reports, search: ToolSearch) -> None:
    async def found(visit: Visit, arguments: JsonObject) -> dict[str, object]:
        try:
            text, _ = await search.answer(arguments, visit.user, DEFAULT_VARIANT, stderr=visit.user.admin)
        except BadArguments as error:
            raise PageError(f"That search cannot be made: {error}.") from None
        answer = json.loads(text)
        return {
            "hits": answer["tools"],
            "note": answer.get("note"),
            "tokens": -(-len(text.encode()) // BYTES_PER_TOKEN),
            "json": json.dumps(answer, indent=2, ensure_ascii=False),
        }

    async def show(visit: Visit) -> Response:
        query, name, server = (
            visit.fields.get("q", "").strip(),
            visit.fields.get("name"),
            visit.fields.get("server"),
        )
        inventory = reports.inventory(visit.user, server, None if server else _TOOLS_PER_SERVER)
        arguments: JsonObject = {"names": [name]} if name else {"query": query, "server": server}
        result = await found(visit, arguments) if name or query else None
        return layout.page(
            visit, "/tools", "tools.html", query=query, server=server, inventory=inventory, result=result
        )

    site.add("GET", "/tools", show)
