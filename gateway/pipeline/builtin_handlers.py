"""The tools that the gateway answers by itself."""

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from gateway.access.audit import AuditRecord
from gateway.catalog.lists.gateway_tools import (
    CONNECT,
    NO_LEARNING,
    READ_RESULT,
    READ_RESULT_TOOL,
    SEARCH,
    SEARCH_SCHEMA,
    TRIAL_REPORT,
)
from gateway.catalog.schemas.arguments import BadArguments, as_object, unwrap, validate_and_coerce
from gateway.catalog.schemas.validation import compile_schema
from gateway.catalog.search.search import ToolSearch
from gateway.pipeline.authorize import bad_arguments
from gateway.pipeline.connect_prompt import can_open_links
from gateway.pipeline.fresh_view import Views
from gateway.pipeline.large_results import LargeResults, NotReadable
from gateway.pipeline.request import CallError, Request
from gateway.pipeline.results import text_result
from gateway.upstream.credentials import Broker
from gateway.upstream.names import SEPARATOR

_READ_SCHEMA = {**READ_RESULT_TOOL["inputSchema"], "additionalProperties": False}
_READ_VALIDATOR = compile_schema(_READ_SCHEMA)


class OwnTools:
    def __init__(self, views: Views, search: ToolSearch, broker: Broker, large_results: LargeResults) -> None:
        self._views, self._search, self._broker, self._large_results = views, search, broker, large_results

    async def search(self, request: Request, record: AuditRecord, given: object) -> Result:
        record.target = SEARCH
        visible, _ = await self._views.current(request, "tools", "")
        is_trial = NO_LEARNING in jsonrpc.object_at(request.params, "_meta")
        try:
            arguments = as_object(given)
            # Where the client can open the link itself, asking for one server is the moment to do so.
            upstream = (
                visible.find_server(server) if isinstance(server := arguments.get("server"), str) else None
            )
            if upstream and upstream.listing.needs_auth and can_open_links(request):
                self._views.refuse_unlisted(request, upstream)
            answer = await self._search.answer(arguments, request.user, request.variant, learn=not is_trial)
        except BadArguments as error:
            refusal = bad_arguments(SEARCH, error, SEARCH_SCHEMA)
            refusal.data = {TRIAL_REPORT: {"badArguments": True}} if is_trial else None
            raise refusal from None
        return text_result(
            answer.text, meta={TRIAL_REPORT: {"warnings": answer.warnings}} if is_trial else None
        )

    async def read_result(
        self, request: Request, record: AuditRecord, given: object, via: str | None
    ) -> Result:
        record.target = READ_RESULT
        try:
            sent = unwrap(jsonrpc.object_at(given)) if via else as_object(given)
            arguments = validate_and_coerce(
                {k: v for k, v in sent.items() if v not in (None, "")}, _READ_SCHEMA, _READ_VALIDATOR
            )
            offset, search = int(arguments.get("offset", 0)), arguments.get("search", "")
            texts = await self._large_results.read(request.user, arguments["id"], offset, search)
        except BadArguments as error:
            raise bad_arguments(READ_RESULT, error, READ_RESULT_TOOL["inputSchema"]) from None
        except NotReadable as error:
            raise CallError("invalid", str(error)) from None
        return jsonrpc.as_result(
            {"content": [{"type": "text", "text": text} for text in texts], "isError": False}
        )

    async def connect(self, request: Request, record: AuditRecord, name: str) -> Result | None:
        """For a client that calls it from an old list, or again once the person has connected."""
        if name.rpartition(SEPARATOR)[2] != CONNECT:
            return None
        visible, server = await self._views.current(request, "tools", name)
        upstream = visible.servers.get(server or "")
        if (
            upstream is None
            or CONNECT in upstream.tools
            or not self._broker.has_credentials(upstream.server, request.user.id)
        ):
            return None
        record.server = upstream.server
        self._views.refuse_unlisted(request, upstream)
        return text_result(
            f"{upstream.prefix} is connected, and its {len(upstream.tools)} tools can be used."
        )
