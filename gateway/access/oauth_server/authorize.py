"""The authorization endpoint: consent, sign-in, and the redirect back to the client with a code.

Whatever goes wrong after the first page, the person gets a fresh form with the cause. From there they can
try again, or deny the client, which then hears of it.
"""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from starlette.responses import Response

from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.browser_sessions import BROWSER_NAME, Browsers, Visitor
from gateway.access.identity import Authenticator, Unauthenticated, tokens
from gateway.access.identity.admission import why_shut_out
from gateway.access.oauth_server import redirects
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.consent_page import consent_page
from gateway.access.oauth_server.errors import OAuthError, logging_refusal
from gateway.access.oauth_server.flows import Flow, Flows, challenge_and_resource
from gateway.access.oauth_server.forms import Forms
from gateway.access.oauth_server.metadata import CALLBACK
from gateway.access.oauth_server.sso import Cancelled, OfflineRefused, SignInFailed, SingleSignOn
from gateway.config.current import CurrentConfig
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web import pages
from gateway.infra.web.urls import Urls
from gateway.store import BROWSER_ID, Store

logger = logging.getLogger(__name__)

TRIES_PER_MINUTE = 600
"""The most steps from one address that show no good key or session, since a form can be sent again."""

_MAX_STATE = 2_000
_WRONG_KEYS_BEFORE_ADVICE = 5

_UNKNOWN = "This sign-in has long expired, or was begun in another browser."
_LATE = "That page had expired or was from another browser, so {} not signed in yet. Here is a fresh one."
_ANSWERED = "That sign-in was answered already. Go on only if your client is still waiting."


class Authorization:
    """Runs a flow in the browser. An `OAuthError` raised here is shown as a page, never sent to a client."""

    def __init__(
        self,
        current: CurrentConfig,
        urls: Urls,
        store: Store,
        clients: Clients,
        authenticator: Authenticator,
        browsers: Browsers,
        sso: SingleSignOn,
        record: Recorder,
        key: bytes,
    ) -> None:
        self._current, self._urls, self._store, self._clients = current, urls, store, clients
        self._authenticator, self._browsers, self._sso, self._record = authenticator, browsers, sso, record
        self._flows, self._forms, self._tries = Flows(store), Forms(urls, key), RateLimiter()

    async def begin(self, query: Mapping[str, str], visitor: Visitor) -> Response:
        refusing = partial(
            logging_refusal, "sign-in", query.get("client_id", ""), query.get("redirect_uri", "")
        )
        with refusing():
            flow = await self._flow_for(query)
        try:
            with refusing():
                challenge, resource = challenge_and_resource(query, self._urls)
        except OAuthError as error:
            return self._back_to_client(flow, error=error.code, error_description=str(error))
        return await self._form(replace(flow, code_challenge=challenge, resource=resource), visitor)

    async def _flow_for(self, query: Mapping[str, str]) -> Flow:
        """Return a flow whose redirect URI is the client's own, and so can be told of any further fault."""
        client = await self._clients.find(query.get("client_id", ""))
        only = client.redirect_uris[0] if len(client.redirect_uris) == 1 else ""
        if not redirects.is_registered(uri := query.get("redirect_uri", only), client.redirect_uris):
            raise OAuthError(
                "invalid_request", "The client asked to be answered at an address that is not its own."
            )
        if len(query.get("state", "")) > _MAX_STATE:
            raise OAuthError("invalid_request", f"The client's state is over {_MAX_STATE} characters.")
        return Flow(client.id, client.name, uri, query.get("state"))

    async def begin_for_page(self, url: str, visitor: Visitor, problem: str = "") -> Response:
        """Begin a sign-in of the browser itself that ends at `url`, which must be one of our own."""
        return await self._form(Flow(BROWSER_ID, BROWSER_NAME, url, None), visitor, problem)

    async def _form(self, flow: Flow, visitor: Visitor, problem: str = "", status: int = 200) -> Response:
        flow, user = flow.anew(), await self._browsers.user(visitor)
        signed = self._forms.write(flow, visitor.browser, user.credential.id if user else None)
        labels = {name: provider.label for name, provider in self._sso.providers().items()}
        page = consent_page(
            self._current.config.auth, self._urls, flow, signed, labels, user, problem, status
        )
        return self._browsers.remember(visitor, page)

    async def _form_for_late(self, flow: Flow, visitor: Visitor) -> Response:
        await self._check_client_again(flow)
        problem = _LATE.format("the client is" if flow.has_client else "you are")
        return await self._form(flow, visitor, problem, 400)

    async def _check_client_again(self, flow: Flow) -> None:
        if flow.has_client:
            await self._flow_for({"client_id": flow.client_id, "redirect_uri": flow.redirect_uri})

    def _count_try(self, visitor: Visitor) -> None:
        if seconds := self._tries.try_acquire(visitor.address, TRIES_PER_MINUTE):
            text = f"Too many requests from this address. Try again in {math.ceil(seconds)} s."
            raise OAuthError("temporarily_unavailable", text, 429)

    async def decide(self, fields: Mapping[str, str], visitor: Visitor) -> Response:
        """Handle the form. Sent twice, it has the effect and the answer of once."""
        if (sent := self._forms.read(fields.get("flow", ""), visitor.browser)) is None:
            raise OAuthError("invalid_request", _UNKNOWN)
        flow, choice = sent.flow, fields.get("choice", "")
        if sent.is_current and choice == "key":
            return await self._with_key(flow, fields.get("key", "").strip(), visitor)
        user = await self._browsers.user(visitor) if sent.is_current and choice == "session" else None
        if user and user.credential.id == sent.session_id:
            # With the session's key, the client's sign-in has that key's limits and ends with it.
            flow = replace(flow, user=user.id, key_id=user.credential.key_id)
            return await self._grant(flow, choice, visitor)
        self._count_try(visitor)
        if choice == "deny" and flow.has_client:
            await self._check_client_again(flow)
            return await self._deny(flow, "consent", "The person said no.", visitor)
        if not sent.is_current:
            return await self._form_for_late(flow, visitor)
        if choice in self._sso.providers():
            if flow.has_client and sent.session_id:
                flow = replace(flow, other_account=True)  # they passed over the one that is signed in
            offline = self._current.config.auth.recheck_interval > 0
            return await self._to_provider(choice, flow, visitor, offline)
        changed = "This browser's session has" if choice == "session" else "The ways to sign in have"
        return await self._form(flow, visitor, f"{changed} changed. Choose again.", 400)

    async def _with_key(self, flow: Flow, key: str, visitor: Visitor) -> Response:
        try:
            # Only keys count, or an access token could be used to extend its own life.
            user = await self._authenticator.user_of(key if key.startswith(tokens.KEY) else "")
            if user.credential.expires <= time.time():
                raise Unauthenticated(401, "invalid_token", "That key has expired.", user)
        except Unauthenticated as refusal:
            if refusal.status != 401:
                return await self._form(flow, visitor, str(refusal), refusal.status)
            self._count_try(visitor)
            flow = replace(flow, wrong_keys=flow.wrong_keys + 1)
            holder = refusal.user.id if refusal.user else None
            why = await self._why_refused(holder) if holder else "That key is not valid."
            self._audit(flow, visitor, "key", "refused", holder, why)
            if flow.wrong_keys >= _WRONG_KEYS_BEFORE_ADVICE:
                why += " You are still not signed in after several tries, so ask your admin for a new key."
            return await self._form(flow, visitor, why, 403)
        return await self._grant(replace(flow, user=user.id, key_id=user.credential.id), "key", visitor)

    async def _why_refused(self, holder: str) -> str:
        account = await self._store.reading.run(self._store.users.find, holder, owner=holder)
        why = account and why_shut_out(self._current.config.auth, account)
        return f"{holder} may not use this gateway. {why}" if why else "That key has expired."

    async def _to_provider(self, name: str, flow: Flow, visitor: Visitor, offline: bool) -> Response:
        provider, state = self._sso.providers()[name], tokens.mint()
        try:
            url, kept = await provider.begin(
                self._callback(name), state, offline=offline, other_account=flow.other_account
            )
        except SignInFailed as failure:
            return await self._form_after(failure, name, flow, visitor, 502)
        await self._flows.leave(f"{state} {visitor.browser} {name}", flow, kept, visitor.address)
        return pages.redirect(url)

    async def come_back(self, name: str, query: Mapping[str, str], visitor: Visitor) -> Response:
        """Handle the redirect back from the identity provider `name`."""
        provider, trip = self._sso.providers().get(name), f"{query.get('state')} {visitor.browser} {name}"
        if provider is None or (flow := await self._flows.find_away(trip)) is None:
            raise OAuthError("invalid_request", _UNKNOWN)
        self._count_try(visitor)
        if flow.expires <= time.time():
            return await self._form_for_late(flow, visitor)
        # A provider that sees a code twice revokes the tokens that it gave for it.
        if "code" in query and not await self._flows.use_once(trip, query["code"], visitor.address):
            if flow.has_client:
                return await self._form(flow, visitor, _ANSWERED, 400)
            return pages.redirect(flow.redirect_uri)
        try:
            person, token = await provider.finish(
                self._callback(name), query, flow.provider_state, self._sso.is_prepared
            )
        except OfflineRefused as refusal:
            logger.warning("%s Allow offline_access there, or people cannot be rechecked.", refusal)
            return await self._to_provider(name, flow, visitor, offline=False)
        except Cancelled as cancelled:
            if flow.has_client:
                return await self._deny(flow, name, str(cancelled), visitor)
            self._audit(flow, visitor, name, "refused", why=str(cancelled))
            return await self._form(replace(flow, other_account=True), visitor, str(cancelled), 403)
        except SignInFailed as failure:
            self._audit(flow, visitor, name, "error", why=str(failure))
            return await self._form_after(failure, name, flow, visitor, 403)
        user, why = await self._sso.enter(person, token)
        if why or user is None:
            problem = f"{person.name:.100} may not use this gateway. {why}"
            logger.warning("Refused a sign-in with %s: %s", name, problem)
            self._audit(flow, visitor, name, "refused", user, problem)
            problem += " Use another account, or ask your admin."
            return await self._form(replace(flow, other_account=True), visitor, problem, 403)
        return await self._grant(replace(flow, user=user), name, visitor)

    async def _form_after(
        self, failure: SignInFailed, provider: str, flow: Flow, visitor: Visitor, status: int
    ) -> Response:
        logger.warning("A sign-in with %s failed: %s", provider, failure)
        return await self._form(flow, visitor, f"{failure} Try again, or tell your admin.", status)

    async def _deny(self, flow: Flow, action: str, why: str, visitor: Visitor) -> Response:
        answer = await self._flows.deny(flow, visitor.address)
        if answer == "contradicts":
            return await self._form(flow, visitor, _ANSWERED, 400)
        if answer == "first":
            self._audit(flow, visitor, action, "refused")
        return self._back_to_client(flow, error="access_denied", error_description=why)

    async def _grant(self, flow: Flow, action: str, visitor: Visitor) -> Response:
        """Finish the flow. A browser with no session is signed in too, so a connect link needs no sign-in."""
        onward, is_new = pages.redirect(flow.redirect_uri), False
        if flow.has_client:
            code = self._forms.code_for(flow)
            if (answer := await self._flows.allow(flow, code, visitor.address)) == "contradicts":
                return await self._form(flow, visitor, _ANSWERED, 400)
            onward, is_new = self._back_to_client(flow, code=code), answer == "first"
        if not (flow.has_client and await self._browsers.user(visitor)):
            has_begun = await self._browsers.sign_in(visitor, flow.user, flow.key_id, flow.id, onward)
            is_new = is_new if flow.has_client else has_begun
        if is_new:
            self._audit(flow, visitor, action, "ok", flow.user)
        return onward

    def _back_to_client(self, flow: Flow, **parameters: str) -> Response:
        answer = {**parameters, "state": flow.state, "iss": self._urls.base}
        return pages.redirect(redirects.with_parameters(flow.redirect_uri, answer))

    def _callback(self, provider: str) -> str:
        return self._urls.to(f"{CALLBACK}/{provider}")

    def _audit(
        self,
        flow: Flow,
        visitor: Visitor,
        action: str,
        outcome: Outcome,
        user: str | None = None,
        why: str = "",
    ) -> None:
        where = f"from {visitor.address} for {redirects.destination(flow.redirect_uri)}"
        detail = f"{where}: {why}" if why else where
        self._record(AuditRecord("sign-in", action, outcome, user, flow.client_name, detail=detail))
