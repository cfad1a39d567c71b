"""The built-in MCP server whose tools and App show the reports."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from mcp.server import MCPServer
from mcp.server.apps import Apps, client_supports_apps
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import AfterValidator, Field

from gateway import IMPLEMENTATION
from gateway.access.identity import User
from gateway.config.schema import DASHBOARD
from gateway.console.dashboard import datasets, texts
from gateway.console.reports import Report, ReportError, Reports, UsageQuery
from gateway.console.reports.events import Severity
from gateway.console.reports.periods import PeriodName
from gateway.console.reports.usage import Grouping
from gateway.store import StoreError

APP_URI = "ui://toolbooth/app.html"

_APP_ROWS, _APP_PEOPLE = 100, 2_000  # the App's filter finds only the rows that it was sent
_READS = ToolAnnotations(read_only_hint=True)

Format = Literal["markdown", "json"]
Limit = Annotated[int, Field(ge=1, le=200)]
# Models fill what they do not use with "".
Filter = Annotated[str | None, AfterValidator(lambda name: name or None)]
OneServer = Annotated[Filter, Field(description="Only this server")]
R = TypeVar("R", bound=Report)


def dashboard_server(reports: Reports) -> MCPServer[Any]:
    tools, apps = _Tools(reports), Apps()
    page = (files("gateway.console.dashboard") / "page" / "app.html").read_text(encoding="utf-8")
    apps.add_html_resource(APP_URI, page, name="Toolbooth dashboard", prefers_border=True)
    for opener in (tools.overview, tools.visualize):
        apps.tool(resource_uri=APP_URI, visibility=["model"], annotations=_READS)(opener)
    server: MCPServer[Any] = MCPServer(
        DASHBOARD, version=IMPLEMENTATION["version"], extensions=[apps], log_level=None, subscriptions=False
    )
    for report in (tools.health, tools.usage, tools.logs, tools.catalog, tools.savings):
        server.add_tool(report, annotations=_READS, meta={"ui": {"visibility": ["model"]}})
    # The App's view calls these by their bare names, which no other server's App may share.
    for for_app in (tools.toolbooth_refresh, tools.toolbooth_details):
        server.add_tool(for_app, annotations=_READS, meta={"ui": {"visibility": ["app"]}})
    return server


def _result(text: str, data: object = None) -> CallToolResult:
    content = TextContent(type="text", text=text)
    if data is None:  # some clients show the model structured content in the place of the text
        return CallToolResult(content=[content])
    return CallToolResult(content=[content], structured_content=msgspec.to_builtins(data))


def _in_format(report: R, format: Format, as_markdown: Callable[[R], str]) -> CallToolResult:
    if format == "json":
        return _result(msgspec.json.encode(report).decode(), report)
    return _result(as_markdown(report))


class _Tools:
    """The dashboard's tools. The docstrings of the methods are the descriptions that the model reads."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    @asynccontextmanager
    async def _caller(self, ctx: Context) -> AsyncIterator[User]:
        user = ctx.request_context.request  # from the in-process adapter, out of any client's reach
        try:
            if not isinstance(user, User):
                raise ToolError("The dashboard answers only a person whom the gateway has let in.")
            yield user
        except ReportError as error:
            raise ToolError(str(error)) from None
        except StoreError:
            raise ToolError("The gateway's database does not answer. Try again shortly.") from None

    async def health(
        self,
        ctx: Context,
        probe: Annotated[bool, Field(description="Ping the servers, and the operator's URLs, now")] = False,
        server: OneServer = None,
        format: Format = "markdown",
    ) -> CallToolResult:
        """Status of the gateway's MCP servers: up, down or in need of connecting, why, and their latency."""
        async with self._caller(ctx) as user:
            report = await self._reports.health(user, probe=probe, only=server)
        return _in_format(report, format, texts.health)

    async def usage(
        self,
        ctx: Context,
        by: Grouping = "server",
        period: PeriodName = "24h",
        server: OneServer = None,
        person: Annotated[Filter, Field(description="Only this person, for admins")] = None,
        limit: Limit = 10,
        format: Format = "markdown",
    ) -> CallToolResult:
        """Tool calls through the gateway: counts, error rates, p50 and p95 latency, and trends."""
        async with self._caller(ctx) as user:
            query = UsageQuery(period, by, server, person=person, limit=limit)
            return _in_format(await self._reports.usage(user, query), format, texts.usage)

    async def logs(
        self,
        ctx: Context,
        severity: Severity | None = None,
        period: PeriodName = "24h",
        server: OneServer = None,
        limit: Limit = 10,
        format: Format = "markdown",
    ) -> CallToolResult:
        """The gateway's recent events by severity: failed, refused and answered calls, and sign-ins."""
        async with self._caller(ctx) as user:
            report = await self._reports.logs(user, period, severity, server, limit)
        return _in_format(report, format, texts.logs)

    async def catalog(
        self, ctx: Context, server: OneServer = None, limit: Limit = 10, format: Format = "markdown"
    ) -> CallToolResult:
        """A tree of the gateway's servers and tools, the costliest definitions, and recent changes."""
        async with self._caller(ctx) as user:
            return _in_format(self._reports.inventory(user, server, limit), format, texts.catalog)

    async def savings(
        self, ctx: Context, period: PeriodName = "7d", format: Format = "markdown"
    ) -> CallToolResult:
        """Context tokens that tool definitions cost with and without the gateway, net of searches."""
        async with self._caller(ctx) as user:
            return _in_format(await self._reports.savings(user, period), format, texts.savings)

    async def overview(self, ctx: Context, period: PeriodName = "24h") -> CallToolResult:
        """Show the user an interactive dashboard of the gateway's server health, usage and savings."""
        async with self._caller(ctx) as user:
            snapshot = await self._snapshot(user, UsageQuery(period))
        text = texts.overview(snapshot["health"], snapshot["usage"], snapshot["savings"])
        return _result(text, snapshot if client_supports_apps(ctx) else None)

    async def visualize(
        self,
        ctx: Context,
        rows: Annotated[list[dict[str, Any]], Field(description="One object per row")],
        kind: datasets.Kind = "table",
        title: Annotated[str, Field(max_length=200)] = "",
        x: Annotated[str | None, Field(description="The column of labels")] = None,
        y: Annotated[
            tuple[str, ...], Field(description="The columns to draw", max_length=datasets.MAX_SERIES)
        ] = (),
    ) -> CallToolResult:
        """Show the user rows, such as a query's result, as a sortable table or a bar or line chart."""
        async with self._caller(ctx):
            data = datasets.dataset(rows, title, kind, x, y)
        shown = {"view": "dataset", "dataset": data} if client_supports_apps(ctx) else None
        return _result(datasets.as_text(data), shown)

    async def toolbooth_refresh(
        self, ctx: Context, period: PeriodName = "24h", by: Grouping = "server"
    ) -> CallToolResult:
        """The overview's figures as they are now."""
        async with self._caller(ctx) as user:
            limit = _APP_PEOPLE if by == "person" else _APP_ROWS
            snapshot = await self._snapshot(user, UsageQuery(period, by, limit=limit))
        return _result(snapshot["summary"], snapshot)

    async def toolbooth_details(
        self,
        ctx: Context,
        period: PeriodName = "24h",
        server: str | None = None,
        tool: str | None = None,
        person: str | None = None,
    ) -> CallToolResult:
        """The figures behind one row of the overview, and the health of its server."""
        async with self._caller(ctx) as user:
            query = UsageQuery(period, "tool", server, tool, person, _APP_ROWS)
            report = await self._reports.usage(user, query)
        seen = self._reports.servers.seen_by(user)
        health = next((each for each in seen if each.name == report.server), None)
        return _result(texts.usage(report), {**msgspec.to_builtins(report), "health": health})

    async def _snapshot(self, user: User, query: UsageQuery) -> dict[str, Any]:
        health = await self._reports.health(user)
        return {
            "view": "overview",
            "summary": health.summary,
            "health": health,
            "usage": await self._reports.usage(user, query),
            "savings": await self._reports.savings(user, query.period),
        }
