"""The connect page, and the way back to it from a provider."""

import hmac

from starlette.responses import JSONResponse, Response

from gateway.access.identity import User
from gateway.access.policy import ANY_TOOL, permits
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.config.current import Live
from gateway.console.pages.site import Site, Visit
from gateway.console.reports.health import without_stderr
from gateway.infra.rate_limit import Rates
from gateway.infra.web import pages
from gateway.infra.web.requests import Refused
from gateway.infra.web.urls import Urls
from gateway.upstream.credentials import Broker, Connecting, ConnectingFailed, Terms
from gateway.upstream.credentials.broker import CONNECT_PAGES
from gateway.upstream.credentials.oauth_client import CALLBACK, CLIENT_DOCUMENT, client_document

FLOWS_PER_MINUTE = 20
"""For one person. Each makes requests to the provider and leaves a row for an hour."""


def terms_for(live: Live, broker: Broker, user: User, server: str) -> Terms:
    """Those of a server that this person may connect and disconnect."""
    terms = broker.terms.get(server)
    if terms is None or terms.needs_nobody or not permits(live.config, user, server, ANY_TOOL):
        raise Refused("There is no server of that name that needs connecting.", 404)
    if terms.is_for_everyone and not user.admin:
        raise Refused("This server uses one account for everyone, which an admin connects.", 403)
    return terms


class ConnectPages:
    def __init__(
        self,
        live: Live,
        urls: Urls,
        broker: Broker,
        connecting: Connecting,
        catalog: Catalog,
        refresher: Refresher,
    ) -> None:
        self._live, self._urls, self._broker, self._connecting = live, urls, broker, connecting
        self._catalog, self._refresher = catalog, refresher
        self._flows = Rates()

    def add_to(self, site: Site) -> None:
        site.add("GET", CONNECT_PAGES + "{server:path}", self._show)
        site.add("POST", CONNECT_PAGES + "{server:path}", self._submit)
        site.add("GET", CALLBACK, self._come_back, resumes=False)
        site.router.add_api_route(CLIENT_DOCUMENT, self._client_document)

    async def _client_document(self) -> Response:
        return JSONResponse(client_document(self._urls), headers={"cache-control": "max-age=3600"})

    def _terms(self, visit: Visit, server: str) -> Terms:
        return terms_for(self._live, self._broker, visit.user, server)

    async def _show(self, visit: Visit) -> Response:
        server, meant_for = visit.path["server"], visit.fields.get("for")
        if meant_for and not hmac.compare_digest(
            meant_for.encode(), self._broker.tag(server, visit.user.id).encode()
        ):
            return visit.page("not_yours.html", 403, sign_out=self._urls.to("/sign-out"))
        terms = self._terms(visit, server)
        return await (self._outcome(visit, terms) if "done" in visit.fields else self._ask(visit, terms))

    async def _ask(
        self, visit: Visit, terms: Terms, problem: str = "", *, register_anew: bool = False
    ) -> Response:
        given = await self._broker.personal_secrets(terms, visit.user.id)
        provider, status = None, 400 if problem else 200
        if terms.oauth and len(given) == len(terms.secret_names) and not problem:
            if self._flows.wait_for(visit.user.id, FLOWS_PER_MINUTE):
                raise Refused("You have begun connecting too often. Try again in a minute.", 429)
            try:
                provider = await self._connecting.begin(
                    terms, visit.user, visit.browser, register_anew=register_anew
                )
            except ConnectingFailed as failure:
                problem, status = str(failure), 502
        return visit.page(
            "connect.html",
            status,
            terms=terms,
            description=self._live.config.servers[terms.server].description,
            action=self._broker.page(terms.server),
            connected=self._broker.is_connected(terms.server, visit.user.id),
            given=set(given),
            provider=provider,
            problem=problem,
        )

    async def _submit(self, visit: Visit) -> Response:
        terms = self._terms(visit, visit.path["server"])
        if "register_anew" in visit.fields:
            return await self._ask(visit, terms, register_anew=True)
        if not terms.secret_names:
            raise Refused("This server takes no personal secret.")
        secrets = {name: visit.fields.get(f"secret.{name}", "") for name in terms.secret_names}
        try:
            await self._connecting.give_secrets(terms, visit.user, secrets)
        except ConnectingFailed as failure:
            return await self._ask(visit, terms, str(failure))
        return self._on_to_page(terms, done=terms.oauth is None)

    async def _come_back(self, visit: Visit) -> Response:
        if (server := await self._connecting.server_of(visit.fields.get("state", ""))) is None:
            raise Refused("This attempt to connect has expired. Open the link from your client again.")
        terms = self._terms(visit, server)
        if terms.oauth is None:
            raise Refused("This server's settings have changed. Open the link from your client again.")
        try:
            await self._connecting.finish(terms, visit.user, visit.browser, visit.url)
        except ConnectingFailed as failure:
            return await self._ask(visit, terms, str(failure))
        return self._on_to_page(terms, done=True)

    def _on_to_page(self, terms: Terms, *, done: bool) -> Response:
        """Takes the code out of the address bar, and makes reloading harmless."""
        return pages.redirect(self._broker.page(terms.server) + ("?done=1" if done else ""))

    async def _outcome(self, visit: Visit, terms: Terms) -> Response:
        user, server = visit.user, terms.server
        await self._broker.roster.catch_up()
        if not self._broker.is_connected(server, user.id):
            return await self._ask(visit, terms)
        await self._refresher.before_call(user.id, "tools", server)
        offer, failure = self._catalog.view(user).offers.get(server), self._refresher.failure(server, user.id)
        if failure and terms.secret_names:
            return await self._ask(visit, terms, failure)
        if offer and offer.listing.locked and not failure:
            return await self._ask(visit, terms, f"{server} refused these credentials.")
        return visit.page(
            "connected.html",
            server=server,
            tools=len(offer.tools) if offer else 0,
            failure=without_stderr(failure or "", user),
            console=self._urls.to("/connections"),
        )
