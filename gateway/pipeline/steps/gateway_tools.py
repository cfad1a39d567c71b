"""The tools that the gateway answers by itself: one table, which both lists and calls go by."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway import REPORT
from gateway.catalog.lists import gateway_tools as own
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.instructions import READ_INSTRUCTIONS
from gateway.catalog.lists.names import with_names
from gateway.catalog.lists.routes import RouteKind
from gateway.catalog.schemas.arguments import (
    BadArguments,
    as_object,
    from_long_text,
    is_long_text,
    validate_and_coerce,
)
from gateway.catalog.schemas.validation import compile_schema
from gateway.catalog.search.search import ToolSearch
from gateway.catalog.search.suggestions import named_server
from gateway.config.current import CurrentConfig
from gateway.pipeline import lookup
from gateway.pipeline.ask import can_open_links
from gateway.pipeline.call import CallError, Next, Step, ToolCall
from gateway.pipeline.large_results import LargeResults, NotReadable, paging
from gateway.pipeline.results import text_result
from gateway.pipeline.scripts import Scripts, why_unavailable
from gateway.pipeline.steps.authorize import bad_arguments
from gateway.pipeline.steps.resolve import Resolver
from gateway.upstream.credentials import Broker
from gateway.upstream.names import SEPARATOR

_PREFIXED: tuple[RouteKind, ...] = ("default", "names", "full")
_ANY_SERVER = f"*{SEPARATOR}"
_INSTRUCTIONS_PAGE_BYTES = 32_000  # Codex and Gemini CLI cut a result at about 40,000


def _argument_reader(schema: JsonObject) -> Callable[[ToolCall], JsonObject]:
    """Return a function that reads a gateway tool's arguments. Models send null or "" for "not given"."""
    strict = {**schema, "additionalProperties": False}
    validator = compile_schema(strict)

    def read(call: ToolCall) -> JsonObject:
        try:
            given = {key: value for key, value in call.given_arguments().items() if value not in (None, "")}
            return validate_and_coerce(given, strict, validator)
        except BadArguments as error:
            raise bad_arguments(call.name, error, schema) from None

    return read


_result_arguments = _argument_reader(own.READ_RESULT_SCHEMA)
_instructions_arguments = _argument_reader(own.READ_INSTRUCTIONS_SCHEMA)
_script_arguments = _argument_reader(own.RUN_SCHEMA)


@dataclass(frozen=True)
class GatewayTool:
    routes: tuple[RouteKind, ...]
    """The routes that serve the tool."""
    define: Callable[[ListContext], Iterable[JsonObject]]
    """The function that yields the definitions to list, or none where the tool would be of no use."""
    handle: Step
    via_call_tool: bool = False
    """Whether `call_tool` and `call_read_tool` can run it too."""


class GatewayTools:
    def __init__(
        self,
        current: CurrentConfig,
        resolver: Resolver,
        search: ToolSearch,
        broker: Broker,
        large: LargeResults,
        scripts: Scripts,
    ) -> None:
        self._current, self._resolver, self._search = current, resolver, search
        self._broker, self._large_results, self._scripts = broker, large, scripts
        self._table = {
            own.SEARCH: GatewayTool(("default", "names"), own.search_tools, self._search_tools),
            own.CALL_READ: GatewayTool(("default",), own.call_read_tool, self._call_tool),
            own.CALL: GatewayTool(("default",), own.call_tool, self._call_tool),
            own.READ_RESULT: GatewayTool(_PREFIXED, own.read_result, self._read_result, via_call_tool=True),
            READ_INSTRUCTIONS: GatewayTool(("full", "server"), own.read_instructions, self._instructions),
            own.CONNECT: GatewayTool(("server",), own.connect, self._connect),
            _ANY_SERVER + own.CONNECT: GatewayTool(_PREFIXED, own.connect, self._connect, via_call_tool=True),
        }
        if not why_unavailable():
            self._table[own.RUN_READ] = GatewayTool(("default",), own.run_read_script, self._run_script)
            self._table[own.RUN] = GatewayTool(("default",), own.run_script, self._run_script)

    def definitions(self, context: ListContext) -> list[JsonObject]:
        served = [tool for tool in self._table.values() if context.kind in tool.routes]
        return with_names(context, [definition for tool in served for definition in tool.define(context)])

    def answer(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        """Hand a call of a gateway tool to its handler."""
        if is_long_text(_own_arguments(call)) and not call.request.variant.route.server:
            return self._answer_once_parsed(call, call_next)
        return self._answer(call, call_next)

    async def _answer_once_parsed(self, call: ToolCall, call_next: Next) -> Result:
        parsed = await from_long_text(str(_own_arguments(call)))
        call.arguments = {**object_at(call.arguments), "arguments": parsed} if call.via else parsed
        return await self._answer(call, call_next)

    def _answer(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        tool = self._table.get(call.name) or self._table.get(_ANY_SERVER + call.name.partition(SEPARATOR)[2])
        if tool and call.request.method == "tools/call" and (tool.via_call_tool or not call.via):
            kind = call.request.variant.route.served_as(self._current.config.tool_search)
            if kind in tool.routes:
                return tool.handle(call, call_next)
        return call_next(call)

    def _call_tool(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        """Continue as a call of the tool that the arguments name."""
        try:
            envelope = as_object(call.arguments)
        except BadArguments as error:
            raise CallError("invalid", f"Bad arguments for {call.name}: {error}.") from None
        if not isinstance(inner := envelope.get("name"), str):
            text = f'{call.name} needs "name", the server__tool to run, and its "arguments".'
            raise CallError("invalid", text)
        call.name, call.via, call.arguments = inner, call.name, envelope
        return self.answer(call, call_next)

    async def _search_tools(self, call: ToolCall, call_next: Next) -> Result:
        request, call.record.target = call.request, own.SEARCH
        await self._resolver.wait_for_listing(call, "tools")
        meta = object_at(request.params, "_meta")
        learn, reports = own.NO_LEARNING not in meta, REPORT in meta
        try:
            arguments = call.given_arguments()
            # Where the client can open the link itself, asking for one server is the moment to do so.
            upstream = isinstance(server := arguments.get("server"), str) and call.visible.find_server(server)
            if upstream and upstream.listing.needs_auth and can_open_links(request):
                self._resolver.refuse_if_unlisted(call, upstream)
            answer = await self._search.answer(arguments, request.user, request.variant, learn=learn)
        except BadArguments as error:
            report = reports and {REPORT: {"badArguments": True}}
            raise bad_arguments(own.SEARCH, error, own.SEARCH_SCHEMA, report) from None
        return text_result(answer.text, meta=reports and {REPORT: answer.report})

    async def _read_result(self, call: ToolCall, call_next: Next) -> Result:
        call.record.target = own.READ_RESULT
        arguments = _result_arguments(call)
        offset, search = int(arguments.get("offset", 0)), arguments.get("search", "")
        try:
            if call.parent and arguments.keys() == {"id"}:
                texts = await self._large_results.read_whole(call.request.user, arguments["id"])
            else:
                texts = await self._large_results.read(call.request.user, arguments["id"], offset, search)
        except NotReadable as error:
            raise CallError("invalid", str(error)) from None
        return text_result(*texts)

    def _run_script(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        if not self._current.config.scripts.enabled:
            return call_next(call)
        call.record.target = call.name
        return self._scripts.run(call, _script_arguments(call)["code"])

    async def _instructions(self, call: ToolCall, call_next: Next) -> Result:
        """Give a page of the instructions of the route's servers, or of the one that is named."""
        await self._resolver.wait_for_listing(call, "tools")
        context = ListContext(call.visible, call.request.variant, self._current.config)
        if not instructions.for_route(context).is_cut and _has_namesake(call):
            return await call_next(call)
        call.record.target = READ_INSTRUCTIONS
        arguments, upstreams = _instructions_arguments(call), context.upstreams
        if "server" in arguments and not context.route.server:
            try:
                upstreams = [named_server(arguments["server"], call.visible)]
            except BadArguments as error:
                raise bad_arguments(READ_INSTRUCTIONS, error, own.READ_INSTRUCTIONS_SCHEMA) from None
        text = instructions.sections(instructions.texts_of(upstreams)).lstrip()
        offset = int(arguments.get("offset", 0))
        if (end := paging.page_end(text, offset, _INSTRUCTIONS_PAGE_BYTES)) < len(text):
            return text_result(text[offset:end], f"[There is more. Call again with offset {end}.]")
        return text_result(text[offset:] or f"There are no {'more ' if text else ''}instructions.")

    async def _connect(self, call: ToolCall, call_next: Next) -> Result:
        """Answer the connect stand-in once the account is linked. Until then, the call gets a prompt."""
        upstream = await self._resolver.wait_for_listing(call, "tools")
        if not upstream or not self._broker.has_credentials(upstream.server, call.request.user.id):
            return await call_next(call)
        if _has_namesake(call):
            return await call_next(call)
        call.record.server = upstream.server
        self._resolver.refuse_if_unlisted(call, upstream)
        text = f"{upstream.prefix} is connected, and its {len(upstream.tools)} tools can be used."
        return text_result(text)


def _own_arguments(call: ToolCall) -> object:
    if call.request.method != "tools/call":
        return None
    return object_at(call.arguments).get("arguments") if call.via else call.arguments


def _has_namesake(call: ToolCall) -> bool:
    """Whether a server has a tool of the called name. Counting a hidden one would reveal it."""
    to = lookup.tool(call)
    return bool(to and to.tool and to.upstream and to.tool.original in to.upstream.tools)
