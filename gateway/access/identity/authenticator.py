"""Turns an Authorization header into a user. The cache is trusted only while revocations are polled."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass

from cachetools import FIFOCache

from gateway.access.identity import tokens
from gateway.access.identity.admission import groups_of, may_enter
from gateway.access.identity.user import LOCAL_USER, Credential, User
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus
from gateway.infra.web.urls import Urls
from gateway.store import Account, Store, StoreError

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_TRUSTED_SECONDS = 1.5
"""How long the cache is trusted after a poll for revocations. This bounds a revocation's delay."""

LOOK_UP_SECONDS = 5.0
_MAX_CACHED = 50_000
_BEARER = re.compile(r"bearer(?: +(.*))?", re.IGNORECASE)
_TOKEN_SYNTAX = re.compile(r"[A-Za-z0-9._~+/-]+=*")


class Unauthenticated(Exception):
    """A refused credential, with its RFC 6750 `error` (None if no token came) and its `user`, if known."""

    def __init__(self, status: int, error: str | None, text: str, user: User | None = None) -> None:
        super().__init__(text)
        self.status, self.error, self.user = status, error, user


@dataclass(frozen=True)
class Revoked:
    """Event: all that was opened with this credential must end. None means all of the user's credentials."""

    user: str
    credential: str | None

    def hits(self, user: User) -> bool:
        return user.id == self.user and self.credential in (None, user.credential.id)


class Authenticator:
    def __init__(self, current: CurrentConfig, urls: Urls, store: Store, bus: EventBus) -> None:
        self._current, self._urls, self._store, self._bus = current, urls, store, bus
        self._users = FIFOCache[str, User](_MAX_CACHED)  # by the digest of their secret
        self._admitted: dict[str, Account] = {}
        self._seen_revocations: set[str] = set()
        self.generation = 0
        """The number of revocations so far."""
        self._trusted_until = 0.0
        self._polling = asyncio.Lock()

    async def authenticate(self, authorization: str | None, route: str) -> User:
        if not self._current.config.auth.enabled:
            return LOCAL_USER
        if (bearer := _BEARER.fullmatch(authorization or "")) is None:
            raise Unauthenticated(401, None, "Sign in, or send a personal key as a bearer token.")
        if not _TOKEN_SYNTAX.fullmatch(secret := bearer[1] or ""):
            raise Unauthenticated(
                400, "invalid_request", "The Authorization header holds no well-formed token."
            )
        user = await self.user_of(secret)
        if user.credential.expires <= time.time():
            raise Unauthenticated(401, "invalid_token", "The token has expired.", user)
        if user.credential.resource and not self._urls.covers(user.credential.resource, route):
            raise Unauthenticated(401, "invalid_token", "The token was issued for another resource.", user)
        return user

    async def user_of(self, secret: str) -> User:
        digest = tokens.digest(secret)
        if time.monotonic() < self._trusted_until and digest in self._users:
            return self._users[digest]
        while True:
            generation = self.generation
            try:
                async with asyncio.timeout(LOOK_UP_SECONDS):
                    found = await asyncio.to_thread(self._look_up, secret, digest)
            except (StoreError, TimeoutError):
                raise Unauthenticated(503, None, "The gateway cannot check credentials just now.") from None
            if generation == self.generation:  # otherwise a revocation may have raced the lookup
                break
        invalid = "The token or key is not valid."
        if found is None:
            raise Unauthenticated(401, "invalid_token", invalid)
        account, credential = found
        user = User(account.name, groups_of(account), credential, account.admin)
        if not may_enter(self._current.config.auth, account):
            raise Unauthenticated(401, "invalid_token", invalid, user)
        self._users[digest], self._admitted[user.id] = user, account
        return user

    def _look_up(self, secret: str, digest: str) -> tuple[Account, Credential] | None:
        if secret.startswith(tokens.KEY) and (holder := self._store.keys.holder(digest)):
            return holder[1], Credential(holder[0])
        if secret.startswith(tokens.ACCESS) and (found := self._store.grants.by_access_token(digest)):
            grant, account, expires = found
            return account, Credential(grant.id, grant.client_name, grant.resource, expires)
        return None

    async def catch_up(self) -> None:
        """Poll for revocations made by any process, and apply the new ones. Raises `StoreError`."""
        async with self._polling:
            asked_at = time.monotonic()
            recent = await asyncio.to_thread(self._store.revocations.recent)
            for revocation in recent:
                if revocation.id not in self._seen_revocations:
                    self._revoke(Revoked(revocation.user, revocation.credential))
            self._seen_revocations = {revocation.id for revocation in recent}
            if asked_at > self._trusted_until:
                self._users.clear()  # revocations may have expired unseen during the gap
            self._trusted_until = asked_at + _TRUSTED_SECONDS

    async def follow_revocations(self) -> None:
        failing = False
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.catch_up()
                failing = False
            except StoreError as error:
                if not failing:
                    logger.error("Nobody is let in until the database answers. %s", error)
                failing = True

    def reconcile(self) -> None:
        """Revoke the users whom the current configuration no longer admits."""
        for account in list(self._admitted.values()):
            if not may_enter(self._current.config.auth, account):
                self._revoke(Revoked(account.name, None))

    def _revoke(self, revoked: Revoked) -> None:
        self.generation += 1
        for digest in [digest for digest, user in self._users.items() if revoked.hits(user)]:
            del self._users[digest]
        if revoked.credential is None:
            self._admitted.pop(revoked.user, None)
        self._bus.publish(revoked)
