"""Asks the identity provider about each person regularly, and applies what has changed.

Every replica does this. One takes a person by moving their due time forward, so that a refresh token is
used once. That time is also its lease: a result is dropped if the person has signed in since.
"""

import asyncio
import json
import logging
import time
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from adapters.tasks import Tasks
from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.identity.admission import Profile, why_not_listed
from gateway.access.oauth_server.sso.accounts import SingleSignOn, admission_of, token_name
from gateway.access.oauth_server.sso.provider import IdentityProvider, RecheckToken, Refused, SignInFailed
from gateway.config.current import CurrentConfig
from gateway.infra.outage import Outage
from gateway.store import Account, Store, StoreError, Vault

logger = logging.getLogger(__name__)

POLL_SECONDS = 5.0
RETRY_SECONDS = 300.0
"""The wait after a failure. It is also the length of a lease, so it must exceed `_LONGEST_SECONDS`."""

_LONGEST_SECONDS = 120.0
_CLOSING_SECONDS = 3.0
_AT_ONCE = 4
_OWNER = "(recheck)"


class Rechecker:
    def __init__(
        self, current: CurrentConfig, store: Store, vault: Vault, sso: SingleSignOn, record: Recorder
    ) -> None:
        self._current, self._users, self._vault, self._sso = current, store.users, vault, sso
        self._read = partial(store.reading.run, owner=_OWNER)
        self._write = partial(store.writing.run, owner=_OWNER)
        self._record, self._tasks, self._closing = record, Tasks(), asyncio.Event()
        self._outage = Outage(logger, "People are rechecked at the identity provider again.")

    def start(self) -> None:
        self._tasks.spawn(self._run())

    async def close(self) -> None:
        """Let the rechecks under way finish, or a rotated token would be lost and its person signed out."""
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tasks.join(), _CLOSING_SECONDS)
        await self._tasks.cancel()

    async def _run(self) -> None:
        while not self._closing.is_set():
            await self.recheck_those_due()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), POLL_SECONDS)

    async def recheck_those_due(self) -> None:
        if self._current.config.auth.recheck_interval and self._sso.providers():
            now = time.time()
            await asyncio.gather(*(self._work_through(now) for _ in range(_AT_ONCE)))

    async def _work_through(self, due_by: float) -> None:
        try:
            while not self._closing.is_set():
                providers = {provider.issuer: provider for provider in self._sso.providers().values()}
                if not await self._read(self._users.is_any_due, providers, due_by):
                    return
                lease = time.time() + RETRY_SECONDS
                if account := await self._write(self._users.take_due, providers, due_by, lease):
                    await self._recheck(providers[account.issuer or ""], account)
        except StoreError as error:
            self._outage.failed("People cannot be rechecked at the identity provider. %s", error)
        except Exception:
            logger.exception("A recheck failed. It is tried again when its lease ends")

    async def _recheck(self, provider: IdentityProvider, account: Account) -> None:
        name, subject = token_name(account.name), account.subject or ""
        held = await self._read(self._vault.get, name)

        async def keep(rotated: RecheckToken) -> None:
            nonlocal held
            former, held = held, json.dumps(rotated)
            await self._swap_patiently(name, former, held)

        try:
            if held is None:
                raise SignInFailed("The stored token cannot be read. Their next sign-in replaces it.")
            async with asyncio.timeout(_LONGEST_SECONDS):
                profile = await provider.recheck(subject, json.loads(held), keep)
        except Refused as refusal:
            if await self._write(self._users.recheck_refused, account, str(refusal)):
                self._audit(account, "refused", str(refusal))
                await self._write(self._vault.swap, name, held, None)
        except (SignInFailed, TimeoutError) as failure:
            why = str(failure) or f"The provider took over {_LONGEST_SECONDS:g} s."
            self._outage.failed("%s could not be rechecked, and keeps their access. %s", account.name, why)
            await self._write(self._users.recheck_failed, account, why, self._next_due(RETRY_SECONDS))
        else:
            self._outage.succeeded()
            await self._apply(provider, account, profile or Profile(**account.profile))

    async def _swap_patiently(self, name: str, former: str | None, token: str) -> None:
        """Outlast a short outage of the database, since the provider has spent the former token."""
        while True:
            with suppress(StoreError):
                await self._write(self._vault.swap, name, former, token)
                return
            await asyncio.sleep(1)

    async def _apply(self, provider: IdentityProvider, account: Account, profile: Profile) -> None:
        auth, before, subject = self._current.config.auth, Profile(**account.profile), account.subject or ""
        passed = account, asdict(profile), admission_of(auth, provider.issuer, subject), self._next_due()
        if not await self._write(self._users.recheck_passed, *passed) or profile == before:
            return
        if refusal := why_not_listed(auth, provider.issuer, subject, profile):
            self._audit(account, "refused", refusal)
        elif profile.groups != before.groups:
            old, new = set(before.groups), set(profile.groups)
            self._audit(account, "ok", f"left: {sorted(old - new)}, joined: {sorted(new - old)}")

    def _next_due(self, latest: float = float("inf")) -> float:
        return time.time() + min(self._current.config.auth.recheck_interval / 1000, latest)

    def _audit(self, account: Account, outcome: Outcome, detail: str) -> None:
        if outcome == "refused":
            logger.warning("%s is shut out after a recheck. %s", account.name, detail)
        self._record(AuditRecord("sign-in", "recheck", outcome, account.name, detail=detail))
