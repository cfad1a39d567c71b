"""The state of an authorization request, and what is stored of it between its steps."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Literal

from authlib.oauth2.rfc7636.challenge import CODE_CHALLENGE_PATTERN

from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity import tokens
from gateway.access.oauth_server.errors import OAuthError
from gateway.infra.web.urls import Urls
from gateway.store import BROWSER_ID, Store
from gateway.store.tickets import Ticket

Answer = Literal["first", "repeats", "contradicts"]
"""How an answer to a flow relates to any earlier one."""

FLOW_SECONDS = 600.0
CODE_SECONDS = 60.0
_AWAY_SECONDS = 3_600.0
"""How long a flow that has gone to a provider is remembered, so that a late return gets a fresh form."""

STRANGERS = "(strangers)"
"""The owner of the writes that anybody can cause. They get one share, from however many addresses."""


@dataclass(frozen=True)
class Flow:
    client_id: str
    client_name: str
    redirect_uri: str
    state: str | None
    code_challenge: str = ""
    resource: str = ""
    expires: float = field(default_factory=lambda: time.time() + FLOW_SECONDS)
    wrong_keys: int = 0
    provider_state: dict[str, str] = field(default_factory=dict)
    user: str = ""
    key_id: str | None = None
    id: str = field(default_factory=tokens.mint)
    """Differs for each form that is shown. A flow is answered once under each id."""
    other_account: bool = False
    """Whether the provider is to ask which account to use, rather than take the one that is signed in."""

    @property
    def has_client(self) -> bool:
        return self.client_id != BROWSER_ID

    def anew(self) -> "Flow":
        """Return the same request for a fresh form."""
        expires = time.time() + FLOW_SECONDS
        return replace(self, id=tokens.mint(), expires=expires, provider_state={}, user="", key_id=None)


def challenge_and_resource(query: Mapping[str, str], urls: Urls) -> tuple[str, str]:
    """Return the PKCE challenge and the resource, or raise an error for the client. `scope` is ignored."""
    if query.get("response_type") != "code":
        raise OAuthError("unsupported_response_type", "response_type must be code.")
    challenge = query.get("code_challenge", "")
    if query.get("code_challenge_method") != "S256" or not CODE_CHALLENGE_PATTERN.fullmatch(challenge):
        raise OAuthError("invalid_request", "PKCE is required, with code_challenge_method S256.")
    return challenge, resource_in(query, urls) or urls.to("/mcp")


def resource_in(parameters: Mapping[str, str], urls: Urls) -> str | None:
    if "resource" not in parameters:
        return None
    if (route := urls.route_named_by(parameters["resource"])) is None:
        raise OAuthError(
            "invalid_target", f"resource must be one of this gateway's routes, such as {urls.to('/mcp')}."
        )
    return urls.to(route)


def _no_room() -> OAuthError:
    return OAuthError("temporarily_unavailable", "Too many sign-ins are under way. Try again shortly.", 503)


def _code_digest(code: str, client_id: str) -> str:
    return tokens.digest(f"{code} {client_id}")


class Flows:
    """Stores flows as tickets. A `trip` to a provider is a secret, bound to the browser and the provider."""

    def __init__(self, store: Store) -> None:
        self._store, self._tickets = store, store.tickets

    async def leave(self, trip: str, flow: Flow, provider_state: dict[str, str], address: str) -> None:
        away = asdict(replace(flow, provider_state=provider_state, expires=time.time() + FLOW_SECONDS))
        if not await self._add(
            Ticket("provider", tokens.digest(trip), away, time.time() + _AWAY_SECONDS, address)
        ):
            raise _no_room()

    async def find_away(self, trip: str) -> Flow | None:
        """Return the flow of a trip, which may have expired."""
        data = await self._get("provider", tokens.digest(trip))
        return Flow(**data) if data else None

    async def use_once(self, trip: str, providers_code: str, address: str) -> bool:
        """Note that a provider's code is being used. False if it has been before."""
        digest = tokens.digest(f"callback {trip} {providers_code}")
        return (
            await self._earlier(Ticket("callback", digest, {}, time.time() + FLOW_SECONDS, address)) is None
        )

    async def deny(self, flow: Flow, address: str) -> Answer:
        return await self._answer(flow, address)

    async def allow(self, flow: Flow, code: str, address: str) -> Answer:
        """Store the code for `flow.user`. A repeat counts only as long as the code still works."""
        digest, expires = _code_digest(code, flow.client_id), time.time() + CODE_SECONDS
        granted = asdict(replace(flow, expires=expires, provider_state={}, id=""))
        answer = await self._answer(flow, address, Ticket("code", digest, granted, expires, flow.user))
        return "contradicts" if answer == "repeats" and await self._get("code", digest) is None else answer

    async def redeem(self, code: str, client_id: str) -> Flow | None:
        digest = _code_digest(code, client_id)
        if await self._store.checks.ticket_kinds.get(digest) != "code":  # so a wrong code costs no write
            return None
        data = await self._store.writing.run(self._tickets.take, "code", digest, owner="(code step)")
        return Flow(**data) if data else None

    async def _answer(self, flow: Flow, address: str, *code: Ticket) -> Answer:
        given = {"user": flow.user, "key_id": flow.key_id}
        # The same form can still be sent for one period, and then be away at a provider for another.
        expires, digest = time.time() + 2 * FLOW_SECONDS, tokens.digest(f"answer {flow.id}")
        ticket = Ticket("answer", digest, given, expires, flow.user or address)
        earlier = await self._earlier(ticket, *code, owner=flow.user or STRANGERS)
        return "first" if earlier is None else "repeats" if earlier == given else "contradicts"

    async def _earlier(self, ticket: Ticket, *further: Ticket, owner: str = STRANGERS) -> JsonObject | None:
        """Store the tickets, unless the first exists. Then return what it holds."""
        if await self._add(ticket, *further, owner=owner):
            return None
        if (earlier := await self._get(ticket.kind, ticket.digest)) is None:
            raise _no_room()
        return earlier

    async def _add(self, *tickets: Ticket, owner: str = STRANGERS) -> bool:
        return await self._store.writing.run(partial(self._tickets.add, *tickets), owner=owner)

    async def _get(self, kind: str, digest: str) -> JsonObject | None:
        if await self._store.checks.ticket_kinds.get(digest) != kind:
            return None
        return await self._store.reading.run(self._tickets.get, kind, digest, owner=f"({kind} step)")
