"""Turns an Authorization header into a user. The cache is trusted only while revocations are polled."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gateway.access.identity import tokens
from gateway.access.identity.admission import may_enter, user_for
from gateway.access.identity.last_uses import LastUses
from gateway.access.identity.user import LOCAL_USER, Credential, User
from gateway.access.identity.user_cache import UserCache
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus
from gateway.infra.outage import Outage
from gateway.infra.shared_run import SharedRun
from gateway.infra.web.urls import Urls
from gateway.store import Account, Store, StoreError

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_TRUSTED_SECONDS = 1.5
"""How long the cache is trusted after a poll for revocations. This bounds a revocation's delay."""

REVOKED_WITHIN_SECONDS = 2.0
"""By then every running gateway refuses a revoked credential, and has ended its calls."""

LOOK_UP_SECONDS = 5.0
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


def _within_key(account: Account, credential: Credential, tool_set: str | None, until: float | None) -> User:
    """Return the user of a credential, limited to its key's tool set and expiry."""
    ends, is_limited = until or math.inf, bool(tool_set or until)
    limited = replace(
        credential, expires=min(credential.expires, ends), is_limited=is_limited, key_expires=ends
    )
    return user_for(account, limited).within(tool_set)


class Authenticator:
    def __init__(self, current: CurrentConfig, urls: Urls, store: Store, bus: EventBus) -> None:
        self._current, self._urls, self._checks, self._bus = current, urls, store.checks, bus
        self._users, self.uses = UserCache(), LastUses(store)
        self._admitted: dict[str, Account] = {}
        self._seen_revocations: Mapping[str, object] = {}
        self.generation = 0
        """The number of revocations so far."""
        self._last_revoked: dict[str, int] = {}  # the generation of each user's latest
        self._trusted_until = 0.0
        self._polling = SharedRun(self._poll)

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
        if user.credential.expires <= (now := time.time()):
            what = "token" if user.credential.resource else "key"
            raise Unauthenticated(401, "invalid_token", f"The {what} has expired.", user)
        if user.credential.resource and not self._urls.covers(user.credential.resource, route):
            raise Unauthenticated(401, "invalid_token", "The token was issued for another resource.", user)
        self.uses.note(user.credential, now)
        return user

    async def user_of(self, secret: str) -> User:
        digest = tokens.digest(secret)
        if time.monotonic() < self._trusted_until and (known := self._users.get(digest)):
            return known
        invalid = "The token or key is not valid."
        while True:
            generation = self.generation
            try:
                async with asyncio.timeout(LOOK_UP_SECONDS):
                    found = await self._look_up(secret, digest)
            except (StoreError, TimeoutError):
                raise Unauthenticated(503, None, "The gateway cannot check credentials just now.") from None
            if found is None:
                raise Unauthenticated(401, "invalid_token", invalid)
            if self._last_revoked.get(found[0].name, 0) <= generation:  # else it may have raced the lookup
                break
        account, user = found
        if not may_enter(self._current.config.auth, account):
            raise Unauthenticated(401, "invalid_token", invalid, user)
        self._users.put(digest, user)
        self._admitted[user.id] = account
        return user

    async def _look_up(self, secret: str, digest: str) -> tuple[Account, User] | None:
        if secret.startswith(tokens.KEY) and (holder := await self._checks.keys.get(digest)):
            key, account = holder
            return account, _within_key(
                account, Credential(key.id, key_id=key.id), key.tool_set, key.valid_until
            )
        if secret.startswith(tokens.ACCESS) and (found := await self._checks.access_tokens.get(digest)):
            grant, account, expires, tool_set, key_expires = found
            credential = Credential(grant.id, grant.client_name, grant.resource, expires, grant.key_id)
            return account, _within_key(account, credential, tool_set, key_expires)
        return None

    async def catch_up(self) -> None:
        """Poll for revocations made by any process, and apply the new ones. Raises `StoreError`."""
        await self._polling.join()

    async def _poll(self) -> None:
        asked_at = time.monotonic()
        recent = await self._checks.revocations()
        if recent is not self._seen_revocations:
            for new in recent.keys() - self._seen_revocations.keys():
                self._revoke(Revoked(recent[new].user, recent[new].credential))
            self._seen_revocations = recent
        if asked_at > self._trusted_until:
            self._users.clear()  # revocations may have expired unseen during the gap
        self._trusted_until = asked_at + _TRUSTED_SECONDS

    async def follow_revocations(self) -> None:
        outage = Outage(logger, "The database answers again, and people are let in.")
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.catch_up()
                outage.succeeded()
            except StoreError as error:
                outage.failed("Nobody is let in until the database answers. %s", error)

    def reconcile(self) -> None:
        """Revoke the users whom the current configuration no longer admits."""
        for account in list(self._admitted.values()):
            if not may_enter(self._current.config.auth, account):
                self._revoke(Revoked(account.name, None))

    def _revoke(self, revoked: Revoked) -> None:
        self.generation += 1
        self._last_revoked[revoked.user] = self.generation
        self._users.forget(revoked.user, revoked.hits)
        if revoked.credential is None:
            self._admitted.pop(revoked.user, None)
        self._bus.publish(revoked)
