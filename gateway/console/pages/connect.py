"""The page on which a person links an account, and the callback from an OAuth provider."""

import hmac

from starlette.responses import JSONResponse, Response

from gateway.access.identity import User
from gateway.access.policy import ANY_TOOL, permissions_of, permits
from gateway.console.pages.once import once
from gateway.console.pages.page import Parts
from gateway.console.pages.site import Site, Visit
from gateway.console.reports.health import State
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web import pages
from gateway.infra.web.requests import PageError
from gateway.upstream.credentials import LinkingFailed
from gateway.upstream.credentials.broker import CONNECT_PAGES
from gateway.upstream.credentials.oauth_client import CALLBACK, CLIENT_DOCUMENT, client_document
from gateway.upstream.requirements import AuthRequirements

FLOWS_PER_MINUTE = 20
"""The most OAuth flows that one person can begin. Each calls the provider and leaves a row for an hour."""


def requirements_for(parts: Parts, user: User, server: str) -> AuthRequirements:
    """Return a server's auth requirements, or raise `PageError` unless this person may connect it."""
    config, requirements = parts.current.config, parts.broker.requirements(server)
    is_permitted = permits(config, permissions_of(config, user), server, ANY_TOOL)
    if requirements is None or requirements.is_machine_grant or not is_permitted:
        raise PageError("There is no server of that name that needs connecting.", 404)
    if requirements.is_for_everyone and not user.admin:
        raise PageError("This server uses one account for everyone, which an admin connects.", 403)
    return requirements


def state_of_account(parts: Parts, user: User, server: str) -> State | None:
    """How the server does with the account that is linked for this user, or None if there is none."""
    if not parts.broker.has_credentials(server, user.id):
        return None
    health = parts.reports.servers.one(server, user)
    return "unconnected" if health.connect_url else health.state


@once
async def _give_secrets(parts: Parts, visit: Visit) -> None:
    requirements = requirements_for(parts, visit.user, visit.path["server"])
    secrets = {name: visit.fields.get(f"secret.{name}", "") for name in requirements.secret_names}
    await parts.linking.give_secrets(requirements, visit.user, secrets)


def refuse_outside_tool_sets(parts: Parts, user: User, server: str) -> None:
    """A narrowed key must not reach the person's accounts at other servers, even to delete them."""
    if user.tool_sets:
        requirements_for(parts, user, server)


class ConnectPages:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._broker, self._linking = parts, parts.broker, parts.linking
        self._flows = RateLimiter()

    def add_to(self, site: Site) -> None:
        site.add("GET", CONNECT_PAGES + "{server:path}", self._show)
        site.add("POST", CONNECT_PAGES + "{server:path}", self._submit)
        site.add("GET", CALLBACK, self._callback, resumes=False)
        site.router.add_api_route(CLIENT_DOCUMENT, self._client_document)

    async def _client_document(self) -> Response:
        return JSONResponse(client_document(self._parts.urls), headers={"cache-control": "max-age=3600"})

    async def _show(self, visit: Visit) -> Response:
        server, meant_for = visit.path["server"], visit.fields.get("for")
        own_tag = self._broker.tag(server, visit.user.id)
        if meant_for and not hmac.compare_digest(meant_for.encode(), own_tag.encode()):
            return visit.page("not_yours.html", 403, sign_out=self._parts.urls.to("/sign-out"))
        requirements = requirements_for(self._parts, visit.user, server)
        if "done" in visit.fields:
            return await self._outcome(visit, requirements)
        return await self._form(visit, requirements)

    async def _form(
        self, visit: Visit, requirements: AuthRequirements, problem: str = "", *, register_anew: bool = False
    ) -> Response:
        given = await self._broker.personal_secrets(requirements, visit.user.id)
        provider, status = None, 400 if problem else 200
        if requirements.oauth and len(given) == len(requirements.secret_names) and not problem:
            if self._flows.try_acquire(visit.user.id, FLOWS_PER_MINUTE):
                raise PageError("You have begun connecting too often. Try again in a minute.", 429)
            try:
                provider = await self._linking.begin(
                    requirements, visit.user, visit.browser, register_anew=register_anew
                )
            except LinkingFailed as failure:
                problem, status = str(failure), 502
        server = requirements.server
        requirements_for(self._parts, visit.user, server)  # it may have been removed meanwhile
        return visit.page(
            "connect.html",
            status,
            requirements=requirements,
            description=self._parts.current.config.servers[server].description,
            action=self._broker.page(server),
            place=self._place(requirements),
            state=state_of_account(self._parts, visit.user, server),
            console=self._parts.urls.to("/connections"),
            given=set(given),
            provider=provider,
            problem=problem,
        )

    def _place(self, requirements: AuthRequirements) -> str:
        """A tag of the server's address, so that a secret goes only to the server that it was typed for."""
        return self._broker.tag(requirements.server, requirements.address_digest)

    async def _submit(self, visit: Visit) -> Response:
        requirements = requirements_for(self._parts, visit.user, visit.path["server"])
        if visit.fields.get("place") not in (None, self._place(requirements)):
            problem = (
                "Nothing was saved, because this server's address has changed since the page was opened."
            )
            return await self._form(visit, requirements, problem)
        if "register_anew" in visit.fields:
            return await self._form(visit, requirements, register_anew=True)
        if not requirements.secret_names:
            raise PageError("This server takes no personal secret.")
        try:
            await _give_secrets(self._parts, visit)
        except LinkingFailed as failure:
            return await self._form(visit, requirements, str(failure))
        return self._redirect_to_page(requirements, done=requirements.oauth is None)

    async def _callback(self, visit: Visit) -> Response:
        if (server := await self._linking.server_of(visit.fields.get("state", ""))) is None:
            raise PageError("This attempt to connect has expired. Open the link from your client again.")
        requirements = requirements_for(self._parts, visit.user, server)
        if requirements.oauth is None:
            raise PageError("This server's settings have changed. Open the link from your client again.")
        try:
            await self._linking.finish(requirements, visit.user, visit.browser, visit.url)
        except LinkingFailed as failure:
            return await self._form(visit, requirements, str(failure))
        return self._redirect_to_page(requirements, done=True)

    def _redirect_to_page(self, requirements: AuthRequirements, *, done: bool) -> Response:
        """Redirect to the connect page, so that the code leaves the address bar and reloading is harmless."""
        return pages.redirect(self._broker.page(requirements.server) + ("?done=1" if done else ""))

    async def _outcome(self, visit: Visit, requirements: AuthRequirements) -> Response:
        user, server = visit.user, requirements.server
        await self._broker.accounts.catch_up()
        if not self._broker.has_credentials(server, user.id):
            return await self._form(visit, requirements)
        await self._parts.refresher.before_call(user.id, "tools", server)
        upstream = self._parts.catalog.for_user(user).servers.get(server)
        failure = self._parts.refresher.failure(server, user.id)
        if failure and failure.reason and requirements.secret_names:
            return await self._form(visit, requirements, failure.text())
        if upstream and upstream.listing.needs_auth and not failure:
            fix = "Try again with another account." if requirements.oauth else "Check them, and save again."
            return await self._form(visit, requirements, f"{server} refused these credentials. {fix}")
        return visit.page(
            "connected.html",
            server=server,
            tools=len(upstream.tools) if upstream else 0,
            failure=failure and failure.text(stderr=user.admin),
            console=self._parts.urls.to("/connections"),
        )
