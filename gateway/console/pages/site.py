"""What every page of the console goes through: sign-in, the form token, a rate limit, and its errors."""

import hmac
import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from starlette.responses import Response

from gateway.access.browser_sessions import Browsers, Visitor
from gateway.access.identity import User
from gateway.config.current import CurrentConfig
from gateway.console.reports import ReportError
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web import pages
from gateway.infra.web.requests import PageError, body_of, parameters
from gateway.infra.web.urls import Urls
from gateway.store import StoreError

PER_MINUTE = 240
"""The most requests from one person, or from one address while nobody is signed in there."""

Word = TypeVar("Word", bound=str)


@dataclass(frozen=True)
class Visit:
    user: User
    browser: str
    path: Mapping[str, str]
    fields: Mapping[str, str]
    """The query, or the form that was posted."""
    url: str
    form_token: str
    is_post: bool

    def one_of(self, field: str, choices: Collection[Word]) -> Word | None:
        if field not in self.fields:
            return None
        for choice in choices:
            if choice == self.fields[field]:
                return choice
        raise PageError(f"The {field} must be one of: {', '.join(choices)}.")

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        return pages.page(f"console/pages/templates/{template}", status, visit=self, **values)


Handler = Callable[[Visit], Awaitable[Response]]
AskToSignIn = Callable[[str, Visitor], Awaitable[Response]]
"""A function that begins a sign-in, given the URL to go on to afterwards."""


class Site:
    def __init__(
        self, current: CurrentConfig, urls: Urls, browsers: Browsers, ask_to_sign_in: AskToSignIn
    ) -> None:
        self.router = APIRouter()
        self.current, self.urls = current, urls
        self._browsers, self._ask_to_sign_in = browsers, ask_to_sign_in
        self._limiter = RateLimiter()
        if current.config.auth.enabled:
            self.add("POST", "/sign-out", self._sign_out)

    def add(
        self, method: str, path: str, handler: Handler, *, resumes: bool = True, for_admins: bool = False
    ) -> None:
        """Add a route behind sign-in. With `resumes`, a signed-out GET is repeated after signing in."""

        async def permitted(visit: Visit) -> Response:
            if for_admins and not visit.user.admin:
                raise PageError("This page is for admins.", 403)
            return await handler(visit)

        async def guarded(request: Request) -> Response:
            visitor = self._browsers.visitor(request)
            try:
                response = await self._visit(request, visitor, permitted, resumes)
            except StoreError:
                response = self._problem(PageError("The gateway's database does not answer.", 503))
            except ReportError as error:
                response = self._problem(PageError(str(error)))
            except PageError as refusal:
                response = self._problem(refusal)
            return self._browsers.remember(visitor, response) if method == "GET" else response

        self.router.add_api_route(path, guarded, methods=[method])

    async def _visit(self, request: Request, visitor: Visitor, handler: Handler, resumes: bool) -> Response:
        query = request.scope["query_string"]
        url = self.urls.to(request.scope["path"]) + (f"?{query.decode('latin-1')}" if query else "")
        is_get = request.method == "GET"
        if is_get and self._is_under_another_name(request):
            return pages.redirect(url)
        user = await self._browsers.user(visitor)
        if seconds := self._limiter.try_acquire(user.id if user else f"from {visitor.address}", PER_MINUTE):
            raise PageError(f"Too many requests. Try again in {math.ceil(seconds)} s.", 429)
        if user is None:
            if is_get and resumes and len(url) <= 2_000:
                return await self._ask_to_sign_in(url, visitor)
            raise PageError("You are no longer signed in. Go back, reload the page and try again.", 403)
        fields = parameters(query if is_get else await body_of(request))
        token = self._browsers.form_token(visitor)
        if is_get and any("\0" in value for value in fields.values()):  # PostgreSQL cannot filter by one
            raise PageError("The address holds a NUL character.")
        if not is_get and not hmac.compare_digest(fields.pop("form_token", "").encode(), token.encode()):
            raise PageError("This form is not from this browser's session. Go back and reload the page.", 403)
        visit = Visit(user, visitor.browser, request.path_params, fields, url, token, not is_get)
        return await handler(visit)

    async def _sign_out(self, visit: Visit) -> Response:
        home = self.urls.to("/")
        farewell = pages.problem("You are signed out", "Your clients stay signed in.", 200, home=home)
        return await self._browsers.sign_out(visit.user, farewell)

    def _is_under_another_name(self, request: Request) -> bool:
        """Whether the request names localhost while our links name 127.0.0.1, which lacks its cookies."""
        ours, host = urlsplit(self.urls.base), request.headers.get("host")
        return self.current.config.public_url is None and host == f"localhost:{ours.port}" != ours.netloc

    def _problem(self, refusal: PageError) -> Response:
        return pages.problem("That did not work", str(refusal), refusal.status, home=self.urls.to("/"))
