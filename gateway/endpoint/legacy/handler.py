"""Handles requests up to revision 2025-11-25: a handshake, a session id, and input requests as requests."""

import asyncio
import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from mcp_types.jsonrpc import INVALID_PARAMS, INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from msgspec.structs import replace

from adapters.protocol import jsonrpc, mcp, shallow
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, RequestId
from adapters.tasks import Tasks, first_of
from adapters.turns import at_once, in_turns
from gateway import IMPLEMENTATION
from gateway.access.approvals import Decided
from gateway.access.identity import User
from gateway.catalog.lists.routes import ListVariant
from gateway.endpoint.call import Client, as_rpc_error
from gateway.endpoint.fair_queue import FairQueue
from gateway.endpoint.in_flight import InFlightCalls
from gateway.endpoint.legacy.batches import BatchPart, BatchResponse, check_batch
from gateway.endpoint.legacy.callers import LegacyCall, OutsideAnyCall
from gateway.endpoint.legacy.content import UNKNOWN_BLOCKS, convert_content
from gateway.endpoint.legacy.input_requests import PendingInputRequests
from gateway.endpoint.legacy.session_states import DEFAULT_LEVEL, SessionChanged, SessionState, SessionStates
from gateway.endpoint.legacy.sessions import NO_SESSION, SessionIds
from gateway.endpoint.messages import (
    AuthenticatedRequest,
    Batch,
    HttpRpcError,
    Message,
    as_message,
    without_envelope,
)
from gateway.endpoint.methods import Methods
from gateway.endpoint.response import MAX_BACKLOG_BYTES, Responder, ResponseWriter
from gateway.endpoint.results import for_legacy
from gateway.endpoint.streams import MAX_SUBSCRIPTIONS, Stream, Streams
from gateway.infra.events.bus import EventBus
from gateway.pipeline.ask import Prompt, UrlElicitationRequired
from gateway.pipeline.call import Request
from gateway.pipeline.pipeline import Pipeline
from gateway.pipeline.round_trips import with_round_trips
from gateway.upstream.credentials import AccountChanged
from gateway.upstream.pool import Notified, Pool
from gateway.upstream.registry import CurrentRegistry

_BROADCAST_METHODS = (None, mcp.PROGRESS, mcp.CANCELLED, mcp.ROOTS_CHANGED)  # None: a response
_SESSION_HEADER, _REVISION_HEADER = "mcp-session-id", "mcp-protocol-version"


@dataclass(frozen=True)
class SessionSaid:
    """Event: a session's response or notification, for the replica that has the call concerned."""

    tag: ClassVar[str] = "SessionSaid"
    user: str
    client: Client
    message: bytes


@dataclass(frozen=True)
class ServerSaid:
    """Event: a server's notification outside any call, for its owner's streams at every replica."""

    tag: ClassVar[str] = "ServerSaid"
    server: str
    owner: str
    method: str
    params: bytes


class Legacy:
    def __init__(
        self,
        key: bytes,
        current: CurrentRegistry,
        methods: Methods,
        pipeline: Pipeline,
        pool: Pool,
        streams: Streams,
        in_flight: InFlightCalls,
        bus: EventBus,
    ) -> None:
        self.states, self._bus = SessionStates(bus), bus
        self._current, self._ids = current, SessionIds(key)
        self._methods, self._pipeline, self._pool = methods, pipeline, pool
        self._streams, self._in_flight = streams, in_flight
        self._pending = PendingInputRequests(current)
        self._calls: dict[tuple[str, str, RequestId], LegacyCall] = {}
        self._decoding = Tasks()
        bus.subscribe(SessionSaid, self._dispatch)
        bus.subscribe(Notified, self._relay)
        bus.subscribe(ServerSaid, self._tell_owner)
        bus.subscribe(AccountChanged, self._account_changed)
        bus.subscribe(Decided, lambda event: self._complete_elicitations(event.user, event.approval_id))

    def _client(self, incoming: AuthenticatedRequest) -> Client:
        if not (session_id := incoming.headers.get(_SESSION_HEADER)):
            return replace(NO_SESSION, revision=incoming.headers.get(_REVISION_HEADER, ""))
        if client := self._ids.read(session_id, incoming.user.scoped_id):
            return client
        raise HttpRpcError(404, "Unknown session. Start a new one with initialize.")

    async def post(self, incoming: AuthenticatedRequest, message: Message, response: ResponseWriter) -> None:
        client = NO_SESSION if message.method == "initialize" else self._client(incoming)
        if message.id is None or message.method is None:
            self._hear(incoming.user, client, message, response)
            await response.deliver()
            return
        with self._in_flight.slot(incoming.user.id):
            call = self._start(incoming, client, message, response)
            try:
                # In this era a dropped connection cancels nothing, so the call keeps its slot.
                if not await response.deliver():
                    await first_of(call.task)
            finally:
                self._forget(call)

    async def post_batch(
        self, incoming: AuthenticatedRequest, batch: Batch, response: ResponseWriter, queue: FairQueue
    ) -> None:
        """Serve each message of a batch as `post` would, side by side and on one response."""
        client, whole = self._client(incoming), BatchResponse(response, len(batch))
        check_batch(batch, client.revision, incoming.headers.get(_REVISION_HEADER, ""))
        calls = []
        with ExitStack() as held:
            for position, message in enumerate(batch):
                part = BatchPart(whole, position)
                if isinstance(message, HttpRpcError):
                    part.finish(jsonrpc.error_reply(message.request_id, message.to_json()))
                elif message.id is None or message.method is None:
                    self._hear(incoming.user, client, message, part)
                else:
                    try:
                        held.enter_context(self._in_flight.slot(incoming.user.id))
                    except HttpRpcError as busy:
                        part.finish(jsonrpc.error_reply(message.id, busy.to_json()))
                    else:
                        calls.append(call := self._start(incoming, client, message, part, queue))
                        held.callback(self._forget, call)
            if not await response.deliver() and calls:
                await asyncio.wait([call.task for call in calls])

    def _hear(self, user: User, client: Client, message: Message, response: Responder) -> None:
        """Take a notification or a response, which gets no answer."""
        self.states.find(user, client.id)  # which notes that the session is alive
        if client.id != NO_SESSION.id and message.method in _BROADCAST_METHODS:
            self._bus.broadcast(SessionSaid(user.id, client, jsonrpc.encode(message.body)))
        response.finish(status=202)

    def _start(
        self,
        incoming: AuthenticatedRequest,
        client: Client,
        message: Message,
        response: Responder,
        queue: FairQueue | None = None,
    ) -> LegacyCall:
        """Start to answer a request. With a `queue`, the work waits for a turn of its own."""
        assert message.method is not None
        user = incoming.user
        state = self.states.find(user, client.id)
        log_level = state.log_level if state else DEFAULT_LEVEL
        call = LegacyCall(user, client, message, response, log_level, self._pending)
        variant = ListVariant(incoming.route, client.shows_apps, modern=False)
        request = Request(user, client.name, variant, call, message.method, without_envelope(message))
        self._in_flight.start(call, self._answer(request, call, queue))
        self._calls[user.id, client.id, call.request_id] = call
        return call

    def _forget(self, call: LegacyCall) -> None:
        if self._calls.get(key := (call.user.id, call.client_id, call.request_id)) is call:
            del self._calls[key]

    def _dispatch(self, said: SessionSaid) -> None:
        if shallow.is_light(said.message):
            self._act_on(said.user, said.client, as_message(jsonrpc.decode(said.message)))
        else:
            self._decoding.spawn(self._dispatch_in_turns(said))

    async def _dispatch_in_turns(self, said: SessionSaid) -> None:
        self._act_on(said.user, said.client, as_message(await in_turns(shallow.decode(said.message))))

    def _act_on(self, user: str, client: Client, message: Message) -> None:
        if message.method is None:
            self._pending.answered(user, client.id, message)
        elif message.method == mcp.PROGRESS:
            self._pending.progressed(user, client.id, message.params)
        elif message.method == mcp.CANCELLED:
            request_id = message.params.get("requestId")
            if isinstance(request_id, int | str) and (call := self._calls.get((user, client.id, request_id))):
                call.cancel()
        elif stream := self.states.stream_of(user, client.id):  # its roots have changed
            source = OutsideAnyCall(
                stream.user, client.id, client.capabilities, stream.response, self._pending
            )
            for supervised in self._pool.connections_of(user):
                if connection := supervised.open_connection:
                    connection.roots_changed(source)

    async def _answer(self, request: Request, call: LegacyCall, queue: FairQueue | None) -> None:
        if queue:
            await queue.wait(request.user.id)
        try:
            answer = jsonrpc.reply(call.request_id, await self._result(request, call))
        except UrlElicitationRequired as required:
            answer = jsonrpc.error_reply(call.request_id, self._url_error(required.prompt, request).to_json())
        except Exception as error:
            answer = jsonrpc.error_reply(call.request_id, as_rpc_error(error).to_json())
        call.response.finish(answer)

    def _url_error(self, prompt: Prompt, request: Request) -> RpcError:
        """Turn a prompt into this era's error, and keep its id for `elicitation/complete`."""
        elicitation_id = secrets.token_urlsafe(12)
        state = self.states.keep(request.user, request.caller.client_id)
        state.prompts[prompt.subject] = elicitation_id
        data = {"elicitations": [{**prompt.as_params(), "elicitationId": elicitation_id}]}
        return RpcError(mcp.LEGACY_URL_ELICITATION_REQUIRED, prompt.text, data)

    async def _result(self, request: Request, call: LegacyCall) -> JsonObject:
        if request.method == "initialize":
            return await self._initialize(request, call)
        if request.method == "logging/setLevel":
            if (level := request.params.get("level")) not in mcp.LOG_LEVELS:
                raise RpcError(INVALID_PARAMS, f'"level" must be one of {", ".join(mcp.LOG_LEVELS)}.')
            self._state(request)
            self._bus.broadcast(SessionChanged(request.user.id, call.client_id, "log level", str(level)))
        elif request.method == "resources/subscribe":
            await self._subscribe(request, self._state(request))
        elif request.method == "resources/unsubscribe":
            self._unsubscribe(self._state(request), str(request.params.get("uri")))
        elif request.method != "ping":
            result = for_legacy(await with_round_trips(request, self._methods.answer))
            if call.revision in UNKNOWN_BLOCKS:
                await in_turns(convert_content(request.method, result, call.revision))
            return result
        return {}

    async def _initialize(self, request: Request, call: LegacyCall) -> JsonObject:
        if not isinstance(asked := request.params.get("protocolVersion"), str):
            raise RpcError(INVALID_PARAMS, 'initialize needs a "protocolVersion".')
        revision = asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else mcp.LEGACY
        session_id = self._ids.issue(request.user.scoped_id, revision, request.params)
        call.response.add_headers({_SESSION_HEADER: session_id})
        introduction = await self._methods.introduce(request)
        return {"protocolVersion": revision, "serverInfo": IMPLEMENTATION, **introduction}

    def _state(self, request: Request) -> SessionState:
        if request.caller.client_id == NO_SESSION.id:
            text = f"{request.method} needs the Mcp-Session-Id that initialize returns."
            raise RpcError(INVALID_REQUEST, text)
        return self.states.keep(request.user, request.caller.client_id)

    async def _subscribe(self, request: Request, state: SessionState) -> None:
        uri = str(request.params.get("uri"))
        on_update = partial(self.states.send, state, mcp.RESOURCE_UPDATED)
        unsubscribe = await self._pipeline.subscribe(request, on_update)
        self._unsubscribe(state, uri)
        if len(state.subscriptions) >= MAX_SUBSCRIPTIONS or state.forgotten:
            unsubscribe()
            text = f"A session can subscribe to at most {MAX_SUBSCRIPTIONS} resources."
            raise RpcError(INVALID_PARAMS, text)
        state.subscriptions[uri] = unsubscribe

    def _unsubscribe(self, state: SessionState, uri: str) -> None:
        self._bus.broadcast(SessionChanged(state.user.id, state.client_id, "unsubscribed", uri))

    async def get(self, incoming: AuthenticatedRequest, response: ResponseWriter) -> None:
        """Serve the session's GET stream, which carries the messages that belong to no request."""
        if (client := self._client(incoming)).id == NO_SESSION.id:
            text = "This is an MCP endpoint: POST to it with Streamable HTTP. GET needs an Mcp-Session-Id."
            raise HttpRpcError(405, text, headers={"allow": "POST"})
        self._in_flight.refuse_if_draining()
        stream = Stream(incoming.user, ListVariant(incoming.route, client.shows_apps, modern=False), response)
        with self._streams.held(stream):
            state = self.states.keep(incoming.user, client.id)
            self._bus.broadcast(SessionChanged(incoming.user.id, client.id, "stream opened"))
            state.stream = stream
            self._streams.follow(stream, mcp.LIST_CHANGED)
            response.open_stream()
            try:
                await response.deliver()
            finally:
                if state.stream is stream:
                    state.stream = None
                    state.last_seen = time.monotonic()  # its time to live starts now

    def _relay(self, event: Notified) -> None:
        """Pass a notification outside any call to the connection's owner. A shared connection has none."""
        spec = self._current.registry.specs.get(event.server)
        if event.method in (mcp.LOG, mcp.ELICITATION_COMPLETE) and spec and not spec.shared:
            params = jsonrpc.encode(event.params)
            if len(params) <= MAX_BACKLOG_BYTES:
                self._bus.broadcast(ServerSaid(event.server, event.owner, event.method, params))

    def _tell_owner(self, said: ServerSaid) -> None:
        params = at_once(shallow.decode(said.params))
        for state in self.states.of(said.owner):
            if state.stream and self._streams.reaches(state.stream, said.server):
                state.send_here(said.method, params)

    def _account_changed(self, event: AccountChanged) -> None:
        if event.connected:
            self._complete_elicitations(event.holder, event.server)

    def _complete_elicitations(self, user: str, subject: str) -> None:
        """Send elicitation/complete once a prompt's page has done its work, so that the client retries."""
        for state in self.states.of(user):
            if elicitation_id := state.prompts.pop(subject, None):
                self.states.send(state, mcp.ELICITATION_COMPLETE, {"elicitationId": elicitation_id})
