"""The token and revocation endpoints."""

import hmac
import math
import time
from collections.abc import Mapping

from authlib.oauth2.rfc7636.challenge import CODE_VERIFIER_PATTERN, create_s256_code_challenge

from adapters.protocol.jsonrpc import JsonObject
from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.identity import Authenticator, tokens
from gateway.access.identity.admission import may_enter
from gateway.access.oauth_server.errors import OAuthError
from gateway.access.oauth_server.flows import Flows, resource_in
from gateway.config.current import CurrentConfig
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.urls import SCOPE, Urls
from gateway.store import Grant, NewTokens, Store

REFRESHES_PER_MINUTE = 600
"""The limit for one person. An address has none, since a whole office or a hosted client may be behind it."""


def _family(refresh_token: str) -> str:
    """Return the prefix that all refresh tokens of a grant share."""
    return refresh_token.partition(".")[0]


def _required(form: Mapping[str, str], name: str) -> str:
    if name not in form:
        raise OAuthError("invalid_request", f"{name} is missing.")
    return form[name]


class TokenEndpoint:
    def __init__(
        self, current: CurrentConfig, urls: Urls, store: Store, authenticator: Authenticator, record: Recorder
    ) -> None:
        self._current, self._urls, self._store = current, urls, store
        self._authenticator, self._record = authenticator, record
        self._flows, self._refreshes = Flows(store), RateLimiter()

    async def issue(self, client_id: str, form: Mapping[str, str]) -> JsonObject:
        grant_type = _required(form, "grant_type")
        if grant_type == "authorization_code":
            return await self._for_code(client_id, form)
        if grant_type == "refresh_token":
            return await self._for_refresh_token(client_id, form)
        raise OAuthError("unsupported_grant_type", "grant_type must be authorization_code or refresh_token.")

    async def _for_code(self, client_id: str, form: Mapping[str, str]) -> JsonObject:
        code, verifier = _required(form, "code"), _required(form, "code_verifier")
        invalid = OAuthError(
            "invalid_grant", "The code is unknown, used or expired, or is not this request's."
        )
        # The id is derived, so that a replay revokes the first use's grant, but the code alone cannot.
        grant_id = tokens.digest(f"{code} {verifier} {client_id}")[:20]
        if (flow := await self._flows.redeem(code, client_id)) is None:
            if first := await self._store.checks.grants.get(grant_id):
                await self._end(first, "code reuse", "refused")
            raise invalid
        proven = CODE_VERIFIER_PATTERN.fullmatch(verifier) and hmac.compare_digest(
            create_s256_code_challenge(verifier), flow.code_challenge
        )
        if not proven or form.get("redirect_uri", flow.redirect_uri) != flow.redirect_uri:
            raise invalid
        resource = resource_in(form, self._urls) or flow.resource
        if flow.resource not in (resource, self._urls.to("/mcp")):
            raise OAuthError("invalid_target", "resource differs from the one that was authorized.")
        now, lifetime = time.time(), self._current.config.auth.sign_in_lifetime / 1000
        latest = await self._store.reading.run(self._store.keys.valid_until, flow.key_id, owner=flow.user)
        if (ends := min(now + lifetime, latest)) <= now:
            raise invalid
        grant = Grant(grant_id, flow.user, client_id, flow.client_name, resource, flow.key_id, now, ends)
        family = tokens.mint(tokens.REFRESH)
        answer, new = self._new_tokens(grant, family)
        write = self._store.writing.run
        if not await write(self._store.grants.add, grant, tokens.digest(family), new, owner=grant.user):
            raise invalid
        await write(self._store.clients.in_use_until, client_id, grant.expires, owner=grant.user)
        self._audit(grant, "token", "ok")
        return answer

    async def _for_refresh_token(self, client_id: str, form: Mapping[str, str]) -> JsonObject:
        token, auth = _required(form, "refresh_token"), self._current.config.auth
        invalid = OAuthError("invalid_grant", "The refresh token is no longer valid. Sign in again.")
        found = await self._store.checks.refresh_families.get(tokens.digest(_family(token)))
        if found is None or found[0].client_id != client_id or not may_enter(auth, found[1]):
            raise invalid
        grant = found[0]
        if self._urls.route_named_by(grant.resource) is None:
            raise invalid  # publicUrl has changed, so its tokens would be refused
        if grant.resource not in (resource_in(form, self._urls) or grant.resource, self._urls.to("/mcp")):
            raise OAuthError("invalid_target", "resource differs from the one that was authorized.")
        if seconds := self._refreshes.try_acquire(grant.user, REFRESHES_PER_MINUTE):
            text = f"Over {REFRESHES_PER_MINUTE} refreshes a minute. Try again in {math.ceil(seconds)} s."
            raise OAuthError("temporarily_unavailable", text, 429)
        answer, new = self._new_tokens(grant, _family(token))
        rotation = grant, tokens.digest(token), auth.refresh_grace / 1000, new
        if not await self._store.writing.run(self._store.grants.rotate, *rotation, owner=grant.user):
            self._audit(grant, "refresh token reuse", "refused")
            await self._authenticator.catch_up()
            raise invalid
        return answer

    def _new_tokens(self, grant: Grant, family: str) -> tuple[JsonObject, NewTokens]:
        # A grant's access tokens all begin alike, so that a proxy can keep its client on one replica.
        access, refresh, now = tokens.mint(tokens.ACCESS + grant.id), tokens.mint(f"{family}."), time.time()
        seconds = min(self._current.config.auth.access_token_lifetime / 1000, grant.expires - now)
        answer = {
            "access_token": access,
            "token_type": "Bearer",
            "expires_in": math.ceil(seconds),
            "refresh_token": refresh,
            "scope": SCOPE,
        }
        return answer, NewTokens(tokens.digest(access), tokens.digest(refresh), now + seconds)

    async def revoke(self, client_id: str, form: Mapping[str, str]) -> bool:
        """Revoke the whole grant by either of its tokens (RFC 7009). False for an unknown token."""
        token, checks = _required(form, "token"), self._store.checks
        lookup = checks.refresh_families if token.startswith(tokens.REFRESH) else checks.access_tokens
        found = await lookup.get(tokens.digest(_family(token)))
        if found is None or found[0].client_id != client_id:
            return False
        await self._end(found[0], "revoke", "ok")
        return True

    async def _end(self, grant: Grant, action: str, outcome: Outcome) -> None:
        if await self._store.writing.run(self._store.grants.revoke, grant.id, owner=grant.user):
            self._audit(grant, action, outcome)
            await self._authenticator.catch_up()

    def _audit(self, grant: Grant, action: str, outcome: Outcome) -> None:
        self._record(AuditRecord("sign-in", action, outcome, grant.user, grant.client_name, grant.id))
