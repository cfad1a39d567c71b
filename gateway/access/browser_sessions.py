"""Identifies browsers by a cookie, and tracks who is signed in to each.

A browser's session is a grant like a client's, for a resource that is no MCP route. So it is listed,
revoked and ended with its key or its user in the same way, and neither kind of token works as the other.
"""

import hmac
import re
import time
from dataclasses import dataclass, replace

from starlette.requests import Request
from starlette.responses import Response

from gateway.access.identity import LOCAL_USER, Authenticator, Unauthenticated, User, tokens
from gateway.config.current import CurrentConfig
from gateway.infra.web.requests import PageError
from gateway.infra.web.urls import Urls, client_address
from gateway.store import BROWSER_ID, Grant, NewTokens, Store

BROWSER_NAME = "Web browser"
"""The client name on a browser session's grant."""

_GRANT_PREFIX = "web"


def is_browsers(credential: str | None) -> bool:
    return credential is not None and credential.startswith(_GRANT_PREFIX)


@dataclass(frozen=True)
class Visitor:
    browser: str
    """The random id in the browser's cookie. A flow continues only in the browser that began it."""
    address: str
    session: str = ""


class Browsers:
    def __init__(
        self, current: CurrentConfig, urls: Urls, store: Store, authenticator: Authenticator, key: bytes
    ) -> None:
        self._current, self._store, self._authenticator, self._key = current, store, authenticator, key
        self._resource, self._secure = urls.to("/"), urls.base.startswith("https:")
        self._cookie = "__Host-toolbooth" if self._secure else "toolbooth"
        # A cookie goes to every port and path of its host, where there may be another gateway.
        self._session_cookie = f"{self._cookie}-session-{tokens.digest(urls.base)[:8]}"

    def visitor(self, request: Request) -> Visitor:
        browser = request.cookies.get(self._cookie, "")
        forwarded = ",".join(request.headers.getlist("x-forwarded-for"))
        peer = request.client.host if request.client else ""
        return Visitor(
            browser if re.fullmatch(r"[\w-]{43}", browser, re.ASCII) else tokens.mint(),
            client_address(peer, forwarded, self._current.config.auth.trusted_proxies),
            request.cookies.get(self._session_cookie, ""),
        )

    def remember(self, visitor: Visitor, response: Response) -> Response:
        return self._set(response, self._cookie, visitor.browser)

    async def user(self, visitor: Visitor) -> User | None:
        if not self._current.config.auth.enabled:
            return LOCAL_USER
        try:
            user = await self._authenticator.user_of(visitor.session)
        except Unauthenticated as refusal:
            if refusal.status != 401:
                raise PageError(str(refusal), refusal.status) from None
            return None
        if user.credential.resource != self._resource or user.credential.expires <= (now := time.time()):
            return None
        self._authenticator.uses.note(user.credential, now)
        return replace(user, admin=False) if user.credential.is_limited else user

    async def sign_in(
        self, visitor: Visitor, user: str, key_id: str | None, flow_id: str, response: Response
    ) -> bool:
        """Give `response` a session of `user`, and end one of another person or key. True if it is new.

        A flow that ends twice gives two cookies for one session, since the browser may keep either.
        """
        if before := await self.user(visitor):
            if before.id == user and before.credential.key_id == key_id:
                return False
            await self._end(before)
        token, now = tokens.mint(tokens.ACCESS), time.time()
        seconds = self._current.config.auth.access_token_lifetime / 1000
        latest = await self._store.reading.run(self._store.keys.valid_until, key_id, owner=user)
        grant = Grant(
            _GRANT_PREFIX + tokens.digest(f"{flow_id} {user} {key_id}")[:20],
            user,
            BROWSER_ID,
            BROWSER_NAME,
            self._resource,
            key_id,
            now,
            min(now + seconds, latest),
        )
        family = tokens.digest(tokens.mint())  # a grant needs a refresh token family, though unused here
        new = NewTokens(tokens.digest(token), None, grant.expires)
        self._set(response, self._session_cookie, token)
        return await self._store.writing.run(self._store.grants.add_session, grant, family, new, owner=user)

    async def sign_out(self, user: User | None, response: Response) -> Response:
        if user:
            await self._end(user)
            response.delete_cookie(self._session_cookie, secure=self._secure, httponly=True)
        return response

    async def _end(self, user: User) -> None:
        await self._store.writing.run(self._store.grants.revoke, user.credential.id, owner=user.id)
        await self._authenticator.catch_up()

    def form_token(self, visitor: Visitor) -> str:
        """Return the CSRF token, which is bound to this browser and session."""
        return hmac.new(self._key, ascii((visitor.browser, visitor.session)).encode(), "sha256").hexdigest()

    def _set(self, response: Response, name: str, value: str) -> Response:
        response.set_cookie(name, value, secure=self._secure, httponly=True, samesite="lax")
        return response
