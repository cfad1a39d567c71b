"""The authorization endpoint: consent, sign-in, and the redirect back to the client with a code."""

import re
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from urllib.parse import urlsplit

from starlette.responses import Response

from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.browser_sessions import BROWSER_NAME, Browsers, Visitor
from gateway.access.identity import Authenticator, Unauthenticated, tokens
from gateway.access.identity.admission import admits
from gateway.access.oauth_server import flows, redirects
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.documents import is_document_url
from gateway.access.oauth_server.errors import OAuthError, logging_refusal
from gateway.access.oauth_server.flows import Flow, Flows, challenge_and_resource
from gateway.access.oauth_server.metadata import CALLBACK, CONSENT
from gateway.access.oauth_server.sso import IdentityProvider, Person, SignInFailed, providers_for
from gateway.config.current import CurrentConfig
from gateway.infra.web import pages
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import SCOPE, Urls
from gateway.store import BROWSER_ID, Store

MAX_WRONG_KEYS = 5
_MAX_STATE = 2_000

_FLOW_GONE = "This sign-in has expired, is already done, or was begun in another browser."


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
        outbound: Outbound,
        record: Recorder,
    ) -> None:
        self._current, self._urls, self._store, self._clients = current, urls, store, clients
        self._authenticator, self._outbound, self._record = authenticator, outbound, record
        self._browsers, self._flows = browsers, Flows(store)

    def _providers(self) -> dict[str, IdentityProvider]:
        return providers_for(self._current.config.auth, self._outbound)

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
        return await self._consent_page(replace(flow, code_challenge=challenge, resource=resource), visitor)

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

    async def begin_for_page(self, url: str, visitor: Visitor) -> Response:
        """Begin a sign-in of the browser itself that ends at `url`, which must be one of our own."""
        return await self._consent_page(Flow(BROWSER_ID, BROWSER_NAME, url, None), visitor)

    async def _consent_page(
        self, flow: Flow, visitor: Visitor, problem: str = "", status: int = 200
    ) -> Response:
        if flow.client_id in self._current.config.auth.clients:
            name_source = "Set by your admin"
        elif is_document_url(flow.client_id):
            name_source = f"Published by {urlsplit(flow.client_id).hostname}"
        else:
            name_source = "Chosen by the client, and not verified"
        return pages.page(
            f"access/oauth_server/templates/{'sign_in' if flow.client_id == BROWSER_ID else 'consent'}.html",
            status,
            flow=flow,
            secret=await self._flows.put("consent", visitor.browser, flow, visitor.address),
            action=self._urls.to(CONSENT),
            scope=SCOPE,
            name_source=name_source,
            destination=redirects.destination(flow.redirect_uri),
            local=redirects.is_local(flow.redirect_uri),
            providers=self._providers(),
            problem=problem,
        )

    async def decide(self, form: Mapping[str, str], visitor: Visitor) -> Response:
        """Handle the consent form. Its secret works only with this browser's cookie, which prevents CSRF."""
        if (flow := await self._flows.take("consent", visitor.browser, form.get("flow", ""))) is None:
            raise OAuthError("invalid_request", _FLOW_GONE)
        choice = form.get("choice", "")
        if choice == "key":
            return await self._with_key(flow, form.get("key", "").strip(), visitor)
        if provider := self._providers().get(choice):
            state = tokens.mint()
            try:
                url, kept = await provider.begin(self._callback(choice), state)
            except SignInFailed as failure:
                return await self._consent_page(flow, visitor, str(failure), 502)
            away = replace(flow, provider_state=kept)
            await self._flows.put("provider", f"{visitor.browser} {choice}", away, visitor.address, state)
            return pages.redirect(url)
        self._audit(flow, visitor, "consent", "refused")
        return self._back_to_client(flow, error="access_denied", error_description="The person said no.")

    async def _with_key(self, flow: Flow, key: str, visitor: Visitor) -> Response:
        try:
            # Only keys count, or an access token could be used to extend its own life.
            user = await self._authenticator.user_of(key if key.startswith(tokens.KEY) else "")
        except Unauthenticated as refusal:
            if refusal.status != 401:
                return await self._consent_page(flow, visitor, str(refusal), refusal.status)
            self._audit(flow, visitor, "key", "refused", refusal.user.id if refusal.user else None)
            if flow.wrong_keys + 1 >= MAX_WRONG_KEYS:
                raise OAuthError("access_denied", "Too many wrong keys.", 403) from None
            return await self._consent_page(
                replace(flow, wrong_keys=flow.wrong_keys + 1), visitor, "That key is not valid.", 403
            )
        self._audit(flow, visitor, "key", "ok", user.id)
        return await self._grant(replace(flow, user=user.id, key_id=user.credential.id), visitor)

    async def come_back(self, name: str, query: Mapping[str, str], visitor: Visitor) -> Response:
        """Handle the redirect back from the identity provider `name`."""
        provider = self._providers().get(name)
        flow = await self._flows.take("provider", f"{visitor.browser} {name}", query.get("state", ""))
        if provider is None or flow is None:
            raise OAuthError("invalid_request", _FLOW_GONE)
        try:
            person = await provider.finish(self._callback(name), query, flow.provider_state)
        except SignInFailed as failure:
            self._audit(flow, visitor, name, "error", why=str(failure))
            raise OAuthError("access_denied", str(failure), 403) from None
        user, admitted = await self._store.writing.run(self._account_of, person, owner=person.name)
        await self._authenticator.catch_up()  # their groups may have changed
        if not admitted:
            self._audit(flow, visitor, name, "refused", user, f"{person.name} may not enter")
            raise OAuthError(
                "access_denied", f"{person.name:.100} may not use this gateway. Ask your admin.", 403
            )
        self._audit(flow, visitor, name, "ok", user)
        return await self._grant(replace(flow, user=user or "", provider_state={}), visitor)

    def _account_of(self, person: Person) -> tuple[str | None, bool]:
        """Return the account's name, if any, and whether the person may enter.

        A refused person gets no account. An existing one takes the new profile, and so loses its access.
        """
        admitted = admits(self._current.config.auth, person.issuer, person.subject, person.profile)
        name = re.sub(r"^\W+", "", re.sub(r"[^\w.@+-]", "_", person.name))[:100] or "user"
        profile = asdict(person.profile)
        account = self._store.users.signed_in(
            person.issuer, person.subject, profile, name if admitted else None
        )
        return (account.name, admitted and not account.disabled) if account else (None, False)

    async def _grant(self, flow: Flow, visitor: Visitor) -> Response:
        """Finish the flow, and sign the browser in too, so that a connect link needs no second sign-in."""
        if flow.client_id == BROWSER_ID:
            onward = pages.redirect(flow.redirect_uri)
        else:
            granted = replace(flow, expires=time.time() + flows.CODE_SECONDS)
            code = await self._flows.put("code", flow.client_id, granted, visitor.address)
            onward = self._back_to_client(flow, code=code)
        return await self._browsers.sign_in(visitor, flow.user, flow.key_id, onward)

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
