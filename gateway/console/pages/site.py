"""What every page of the console goes through: sign-in, the form token, a rate limit, and its errors."""

import hmac
import math
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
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

_SIGN_OUT = "/sign-out"
_AFTER_LATE_FORM = b"session=ended"
"""The query of a page whose form came after its session had ended."""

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
    once: str = field(default_factory=partial(secrets.token_urlsafe, 16))
    """A random value in each of the page's forms, which tells a repeat from a new request."""

    def one_of(self, name: str, choices: Collection[Word]) -> Word | None:
        if name not in self.fields:
            return None
        for choice in choices:
            if choice == self.fields[name]:
                return choice
        raise PageError(f"The {name} must be one of: {', '.join(choices)}.")

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        return pages.page(f"console/pages/templates/{template}", status, visit=self, **values)


Handler = Callable[[Visit], Awaitable[Response]]
AskToSignIn = Callable[[str, Visitor, str], Awaitable[Response]]
"""A function that begins a sign-in, given the URL to go on to afterwards and a problem to show."""


class Site:
    def __init__(
        self, current: CurrentConfig, urls: Urls, browsers: Browsers, ask_to_sign_in: AskToSignIn
    ) -> None:
        self.router = APIRouter()
        self.current, self.urls = current, urls
        self._browsers, self._ask_to_sign_in = browsers, ask_to_sign_in
        self._limiter, self._pages = RateLimiter(), set[str]()
        if current.config.auth.enabled:
            self.add("POST", _SIGN_OUT, lambda visit: self._sign_out(visit.user))

    def add(
        self, method: str, path: str, handler: Handler, *, resumes: bool = True, for_admins: bool = False
    ) -> None:
        """Add a route behind sign-in. With `resumes`, a signed-out GET is repeated after signing in."""

        async def permitted(visit: Visit) -> Response:
            if for_admins and not visit.user.admin:
                hint = " A key with a tool set or an expiry never signs in as one."
                raise PageError(
                    f"This page is for admins.{hint if visit.user.credential.is_limited else ''}", 403
                )
            return await handler(visit)

        async def guarded(request: Request) -> Response:
            visitor, back = self._browsers.visitor(request), self._page_of(path, request)
            try:
                response = await self._visit(request, visitor, permitted, resumes, back)
            except StoreError:
                response = self._problem(PageError("The gateway's database does not answer.", 503), back)
            except ReportError as error:
                response = self._problem(PageError(str(error)), back)
            except PageError as refusal:
                response = self._problem(refusal, back)
            return self._browsers.remember(visitor, response) if method == "GET" else response

        self.router.add_api_route(path, guarded, methods=[method])
        if method == "GET":
            self._pages.add(path)

    def _page_of(self, route: str, request: Request) -> str:
        """Return the URL of a posted form's page, which has the form's own path or the one above it."""
        if request.method == "GET":
            return ""
        path = request.scope["path"]
        return self.urls.to(path if route in self._pages else path.rpartition("/")[0] or "/")

    async def _visit(
        self, request: Request, visitor: Visitor, handler: Handler, resumes: bool, back: str
    ) -> Response:
        query, page = request.scope["query_string"], self.urls.to(request.scope["path"])
        url = page + (f"?{query.decode('latin-1')}" if query else "")
        is_get = request.method == "GET"
        if is_get and self._is_under_another_name(request):
            return pages.redirect(url)
        user = await self._browsers.user(visitor)
        if seconds := self._limiter.try_acquire(user.id if user else f"from {visitor.address}", PER_MINUTE):
            raise PageError(f"Too many requests. Try again in {math.ceil(seconds)} s.", 429)
        if user is None and is_get:
            if query == _AFTER_LATE_FORM:
                text = "Your session has ended. Sign in, and send the form again unless it has taken effect."
                return await self._ask_to_sign_in(page, visitor, text)
            if resumes and len(url) <= 2_000:
                return await self._ask_to_sign_in(url, visitor, "")
            raise PageError("You are no longer signed in. Sign in to the console, and then start again.", 403)
        if user is None and request.scope["path"] == _SIGN_OUT:
            return await self._sign_out(None)
        fields = parameters(query if is_get else await body_of(request))
        token = self._browsers.form_token(visitor)
        if is_get and any("\0" in value for value in fields.values()):  # PostgreSQL cannot filter by one
            raise PageError("The address holds a NUL character.")
        if not is_get and not hmac.compare_digest(fields.pop("form_token", "").encode(), token.encode()):
            cause = "is not from this browser's current session" if user else "came after you had signed out"
            raise PageError(f"This form {cause}, so nothing was changed. Open its page again.", 403)
        if user is None:
            # The session has run out, or the first of two clicks has revoked it.
            return pages.redirect(f"{back}?{_AFTER_LATE_FORM.decode()}")
        visit = Visit(user, visitor.browser, request.path_params, fields, url, token, not is_get)
        return await handler(visit)

    async def _sign_out(self, user: User | None) -> Response:
        home = self.urls.to("/")
        farewell = pages.problem("You are signed out", "Your clients stay signed in.", 200, home=home)
        return await self._browsers.sign_out(user, farewell)

    def _is_under_another_name(self, request: Request) -> bool:
        """Whether the request names localhost while our links name 127.0.0.1, which lacks its cookies."""
        ours, host = urlsplit(self.urls.base), request.headers.get("host")
        return self.current.config.public_url is None and host == f"localhost:{ours.port}" != ours.netloc

    def _problem(self, refusal: PageError, back: str) -> Response:
        home = self.urls.to("/")
        back = "" if back == home else back
        return pages.problem("That did not work", str(refusal), refusal.status, home=home, back=back)
