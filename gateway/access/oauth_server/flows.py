"""The state of an authorization request, stored between its steps."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from authlib.oauth2.rfc7636.challenge import CODE_CHALLENGE_PATTERN

from gateway.access.identity import tokens
from gateway.access.oauth_server.errors import OAuthError
from gateway.infra.web.urls import Urls
from gateway.store import Store

Step = Literal["consent", "provider", "code"]

FLOW_SECONDS = 600.0
CODE_SECONDS = 60.0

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


class Flows:
    """Stores a flow under a new secret at each step. The secret works once, and only with its `holder`."""

    def __init__(self, store: Store) -> None:
        self._store, self._tickets = store, store.tickets

    async def put(self, step: Step, holder: str, flow: Flow, address: str, secret: str | None = None) -> str:
        secret = secret or tokens.mint()
        digest = tokens.digest(f"{secret} {holder}")
        ticket = step, digest, asdict(flow), flow.expires, flow.user or address
        if not await self._store.writing.run(self._tickets.add, *ticket, owner=flow.user or STRANGERS):
            raise OAuthError(
                "temporarily_unavailable", "Too many sign-ins are under way. Try again shortly.", 503
            )
        return secret

    async def take(self, step: Step, holder: str, secret: str) -> Flow | None:
        digest = tokens.digest(f"{secret} {holder}")
        if await self._store.checks.ticket_kinds.get(digest) != step:  # so a wrong secret costs no write
            return None
        data = await self._store.writing.run(self._tickets.take, step, digest, owner=f"({step} step)")
        return Flow(**data) if data else None
