"""Removes a person: their access first, then their grants at other providers, and last their data."""

import asyncio
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from gateway.access.approvals import ApprovalDesk
from gateway.access.identity import Authenticator, User
from gateway.access.identity.admission import may_enter
from gateway.access.identity.authenticator import REVOKED_WITHIN_SECONDS
from gateway.access.identity.user import Credential
from gateway.access.oauth_server.sso import token_name
from gateway.console.locks import locked
from gateway.pipeline.large_results import forget_results_of
from gateway.store import Account, Store, Vault
from gateway.store.database import Guard
from gateway.store.erasure import erase
from gateway.upstream.credentials import AccountLinking, Broker, LinkingFailed
from gateway.upstream.folders import folder_of
from gateway.upstream.registry import CurrentRegistry
from gateway.upstream.requirements import digest

_REPORT_SECONDS = 86_400

Audit = Callable[[str, str], None]
"""A function that records an action of the admin who removes, given its name and detail."""


@dataclass(frozen=True)
class Removal:
    revoked: list[str]
    """The servers whose providers have revoked the person's grant."""
    not_revoked: list[str]
    """The servers at which the grant or personal secret may still be valid, though our copy is gone."""
    files_left: bool
    can_return: bool
    """Whether the identity provider still admits them, as far as we know."""

    @property
    def warnings(self) -> list[str]:
        """What the admin has to know, and may have to do."""
        warnings = [
            f"Their access to {server} could not be revoked. Our copy is deleted; revoke it there too."
            for server in self.not_revoked
        ]
        if self.files_left:
            warnings.append(
                'Some of their files could not be deleted. Look under "people" in the data folder.'
            )
        if self.can_return:
            warnings.append(
                "While the identity provider admits them, signing in gives them a new, empty account."
            )
        return warnings

    @property
    def summary(self) -> str:
        named = {"revoked": self.revoked, "not revoked": self.not_revoked}
        parts = [f"{what}: {', '.join(servers)}" for what, servers in named.items() if servers]
        return "; ".join(parts) or "no connected accounts"


@dataclass(frozen=True)
class Offboarding:
    current: CurrentRegistry
    store: Store
    vault: Vault
    authenticator: Authenticator
    broker: Broker
    linking: AccountLinking
    approvals: ApprovalDesk
    data_dir: Path

    async def remove(self, name: str, guard: Guard, audit: Audit) -> Removal | None:
        """Return None if there is no such person. A failure leaves them disabled, and can be retried."""
        # One at a time on all replicas, or a repeated request would report on what the first had left.
        async with locked(self.broker.storage, f"removing/{digest(name)}"):
            account = await self.store.reading.run(self.store.users.find, name, owner=name)
            disable = partial(self.store.users.change, name, guard, disabled=True)
            if not account or not await self.store.writing.run(disable, owner=name):
                return None
            try:
                removal = await self._remove_disabled(account)
            except BaseException:
                audit("user disable", "disabled: True, by a removal that did not finish")
                raise
            audit("user remove", removal.summary)
            await self.broker.storage.put(_report_name(name), json.dumps(asdict(removal)), _REPORT_SECONDS)
            return removal

    async def latest_removal(self, name: str) -> Removal | None:
        """How the removal of somebody of this name went, if it was within a day."""
        report = await self.broker.storage.get(_report_name(name))
        return Removal(**json.loads(report)) if report else None

    async def _remove_disabled(self, account: Account) -> Removal:
        name, auth = account.name, self.current.config.auth
        await self.authenticator.catch_up()
        # Until every gateway has ended their calls, one could store a result or a token after we delete them.
        await asyncio.sleep(REVOKED_WITHIN_SECONDS)
        outcomes = await self._disconnect(User(name, credential=Credential(client="user remove")))
        await asyncio.to_thread(shutil.rmtree, folder := folder_of(self.data_dir, name), ignore_errors=True)
        await self.store.writing.run(self._erase, name, owner=name)
        return Removal(
            revoked=sorted(server for server, is_revoked in outcomes.items() if is_revoked),
            not_revoked=sorted(server for server, is_revoked in outcomes.items() if not is_revoked),
            files_left=folder.exists(),
            can_return=bool(account.issuer) and may_enter(auth, replace(account, disabled=False)),
        )

    async def _disconnect(self, user: User) -> dict[str, bool]:
        """Return, by server, whether its provider revoked the grant, in this attempt or an earlier one."""
        storage, progress = self.broker.storage, _progress_name(user.id)
        await self.broker.accounts.catch_up()
        servers = {key.server for key in self.broker.accounts.rows if key.holder == user.id}
        outcomes: dict[str, bool] = json.loads(await storage.get(progress) or "{}")
        # Noted first, since our copy is deleted before the provider answers, and a retry would not find it.
        outcomes |= dict.fromkeys(servers, False)
        await storage.put(progress, json.dumps(outcomes))

        async def revoke(server: str) -> None:
            with suppress(LinkingFailed):
                _, outcomes[server] = await self.linking.disconnect_own(server, user)
                await storage.put(progress, json.dumps(outcomes))

        await asyncio.gather(*map(revoke, servers))
        # Somebody who began to connect a server can have left a secret, but has no linked account.
        for requirements in list(self.current.registry.requirements.values()):
            if not requirements.is_for_everyone:
                with suppress(LinkingFailed):
                    await self.linking.disconnect(requirements, user)
        return outcomes

    def _erase(self, name: str) -> None:
        forget_results_of(self.vault, User(name))
        self.approvals.forget_arguments_of(name)
        self.vault.put(token_name(name), None)
        erase(self.store.database, name)
        self.vault.put(_progress_name(name), None)


def _progress_name(name: str) -> str:
    return f"revoking/{digest(name)}"


def _report_name(name: str) -> str:
    return f"removed/{digest(name)}"
