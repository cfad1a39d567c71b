"""Handles requests of revision 2026-07-28: each stands alone, and input requests come as results."""

import itertools
import math
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from mcp.shared import inbound
from mcp_types.jsonrpc import (
    INVALID_PARAMS,
)

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, RequestId, Result, object_at
from gateway.catalog.lists.routes import ListVariant
from gateway.config.current import CurrentConfig
from gateway.endpoint.call import Client, as_rpc_error, client_name
from gateway.endpoint.in_flight import InFlightCalls
from gateway.endpoint.messages import AuthenticatedRequest, HttpRpcError, Message, without_envelope
from gateway.endpoint.methods import Methods
from gateway.endpoint.modern import parking
from gateway.endpoint.modern.parking import ParkableCall, ParkingLot
from gateway.endpoint.modern.replica_forwarding import WrongReplica
from gateway.endpoint.modern.request_state import RequestState, stale_state
from gateway.endpoint.response import ResponseWriter
from gateway.endpoint.results import for_modern
from gateway.endpoint.signing import Signer
from gateway.endpoint.streams import MAX_SUBSCRIPTIONS, Stream, Streams
from gateway.pipeline.ask import CONNECT_TOPIC, UrlElicitationRequired
from gateway.pipeline.call import Request
from gateway.pipeline.pipeline import Pipeline
from gateway.pipeline.results import needs_input

_REQUEST_NUMBERS = itertools.count()


class Modern:
    def __init__(
        self,
        key: bytes,
        current: CurrentConfig,
        methods: Methods,
        pipeline: Pipeline,
        streams: Streams,
        in_flight: InFlightCalls,
        replica: str,
    ) -> None:
        self._replica = replica
        self._signer = Signer(key, "request state")
        self._lot = ParkingLot(current, in_flight.parked)
        self._current, self._methods, self._pipeline = current, methods, pipeline
        self._streams, self._in_flight = streams, in_flight

    async def post(
        self, incoming: AuthenticatedRequest, message: Message, response: ResponseWriter, *, here: bool
    ) -> None:
        """Serve a POST. Unless `here` is set, raise `WrongReplica` for a retry of another replica's call."""
        if message.method is None:
            raise HttpRpcError(400, "This revision has no requests to the client, so no responses.")
        if message.id is None:
            response.finish(status=202)  # this revision has no notification that a server acts on
            await response.deliver()
            return
        client, log_level = _read_envelope(incoming, message)
        state = RequestState(self._signer, self._replica, incoming, message)
        call = ParkableCall(client, response, log_level, state, self._lot)
        variant = ListVariant(incoming.route, client.shows_apps, modern=True)
        params, headers = without_envelope(message), _headers_to_check(incoming.headers)
        request = Request(incoming.user, client.name, variant, call, message.method, params, headers)
        if message.method == "subscriptions/listen":
            await self._listen(request, message.id, response)
            return
        parked = self._take_state(request, state, here)
        admit = self._in_flight.slot_to_resume if parked else self._in_flight.slot
        with admit(incoming.user.id):
            if parked:
                call = parked
                call.answer_on(message, response, log_level)
                call.resume(object_at(request.params, "inputResponses"))
            else:
                self._in_flight.start(call, self._answer(request, call))
            if not await response.deliver():
                call.task.cancel()  # in this era, closing the stream is how a client cancels

    async def _answer(self, request: Request, call: ParkableCall) -> None:
        try:
            call.conclude(parking.result_reply(request.method, await self._result(request, call)))
        except Exception as error:
            call.fail(as_rpc_error(error))

    async def _result(self, request: Request, call: ParkableCall) -> Result:
        if request.method == "server/discover":
            introduction = await self._methods.introduce(request)
            return jsonrpc.as_result({"supportedVersions": [mcp.MODERN], **introduction})
        try:
            result = await self._methods.answer(request)
        except UrlElicitationRequired as required:
            topic, params = required.prompt.topic, required.prompt.as_params()
            asked = {topic: {"method": mcp.ELICITATION, "params": params}}
            return parking.input_required(asked, call.state.sign("gateway", topic))
        except RpcError as error:
            if error.code != mcp.LEGACY_URL_ELICITATION_REQUIRED:
                raise
            return parking.url_elicitations(error, call, object_at(request.params, "inputResponses"))
        if needs_input(result) and (state := jsonrpc.member(result, "requestState")) is not None:
            result["requestState"] = jsonrpc.raw(call.state.sign("upstream", state))
        return result

    def _take_state(self, request: Request, state: RequestState, here: bool) -> ParkableCall | None:
        """Verify a retry's state and hand it to its maker. Return the parked call that it resumes, if any."""
        if (signed := request.params.pop("requestState", "")) == "":
            _take_answer(request, CONNECT_TOPIC)  # this answer grants nothing, so it needs no signed state
            return None
        seconds = math.ceil(self._current.config.limits.question_timeout / 1000)
        kind, value, replica = state.verify(signed, seconds)
        if kind == "gateway":
            _take_answer(request, value)
        elif replica != self._replica and not here:
            raise WrongReplica(replica)  # even a server's state may mean something only to one child
        elif kind == "upstream":
            request.params["requestState"] = value
        elif call := self._lot.take(request.user.id, value):
            return call
        else:
            raise stale_state()
        return None

    async def _listen(self, request: Request, request_id: RequestId, response: ResponseWriter) -> None:
        wanted = request.params.get("notifications")
        uris = object_at(wanted).get("resourceSubscriptions") or []
        if not isinstance(wanted, dict) or not isinstance(uris, list) or len(uris) > MAX_SUBSCRIPTIONS:
            limit = f"at most {MAX_SUBSCRIPTIONS} resourceSubscriptions"
            raise HttpRpcError(200, f'"notifications" must be an object, with {limit}.', INVALID_PARAMS)
        self._in_flight.refuse_if_draining()
        end = for_modern(request.method, jsonrpc.as_result({"_meta": {mcp.SUBSCRIPTION_KEY: request_id}}))
        stream = Stream(request.user, request.variant, response, request_id, jsonrpc.reply(request_id, end))
        kinds = [kind for kind in mcp.LIST_CHANGED if wanted.get(f"{kind}ListChanged") is True]
        accepted: JsonObject = {f"{kind}ListChanged": True for kind in kinds}
        acknowledged = False

        def updated(params: JsonObject) -> None:
            if acknowledged:  # nothing may come before the acknowledgement
                stream.send(mcp.RESOURCE_UPDATED, params)

        with self._streams.held(stream), ExitStack() as subscriptions:
            for uri in dict.fromkeys(uri for uri in uris if isinstance(uri, str)):
                if response.closed:
                    break
                request.method, request.params = "resources/subscribe", {"uri": uri}
                with suppress(RpcError):  # the acknowledgement says which ones were accepted
                    subscriptions.callback(await self._pipeline.subscribe(request, updated))
                    accepted.setdefault("resourceSubscriptions", []).append(uri)
            stream.send(mcp.ACKNOWLEDGED, {"notifications": accepted})
            acknowledged = True
            self._streams.follow(stream, kinds)
            await response.deliver()


def _read_envelope(incoming: AuthenticatedRequest, message: Message) -> tuple[Client, str | None]:
    verdict = inbound.classify_inbound_request(message.body, headers=incoming.headers)
    if isinstance(verdict, inbound.InboundLadderRejection):
        raise HttpRpcError(400, verdict.message, verdict.code, verdict.data)
    log_level = message.meta.get(mcp.LOG_LEVEL_KEY)
    if not isinstance(verdict.client_capabilities, dict) or log_level not in (None, *mcp.LOG_LEVELS):
        text = "clientCapabilities must be an object, and logLevel a log level."
        raise HttpRpcError(400, text, INVALID_PARAMS)
    name = client_name(verdict.client_info)
    capabilities = {key: value for key, value in verdict.client_capabilities.items() if value is not None}
    # Without sessions, nothing shows that two requests are from one client.
    return Client(f"request {next(_REQUEST_NUMBERS)}", name, capabilities), log_level


def _headers_to_check(headers: Mapping[str, str]) -> Mapping[str, str] | None:
    """Return the headers that must repeat the arguments. In a web page, the official client repeats none."""
    if "origin" in headers and not any(name.startswith("mcp-param-") for name in headers):
        return None
    return headers


def _take_answer(request: Request, topic: str) -> None:
    """Move the answer to our own prompt out of the params, which the server would see."""
    if topic in object_at(request.params, "inputResponses"):
        request.answers = {topic: str(object_at(request.params.pop("inputResponses"), topic).get("action"))}
