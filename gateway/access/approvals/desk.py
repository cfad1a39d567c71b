"""Takes requests for approval, records decisions, and hands each approval out once."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from adapters.protocol import jsonrpc
from gateway.access.approvals import decisions
from gateway.access.audit import AuditRecord, Recorder
from gateway.access.identity import User
from gateway.access.identity.admission import may_enter, user_for
from gateway.access.identity.user import Credential
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus
from gateway.infra.web.urls import Urls
from gateway.store import Store, Vault
from gateway.store.approvals import Approval

PAGES = "/approvals"
MAX_WAITING_PER_USER = 20

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Asked:
    """Event: a call has begun to wait for approval."""

    approval: Approval


@dataclass(frozen=True)
class Decided:
    """Event: a call has been approved by all who have to, or denied."""

    tag: ClassVar[str] = "ApprovalDecided"
    user: str
    approval_id: str


class Wanted(NamedTuple):
    """A call that needs approval."""

    user: str
    client: str
    server: str
    tool: str
    needs: Sequence[Sequence[str]]
    arguments: bytes
    """JSON with sorted keys."""


class Claim(NamedTuple):
    approval: Approval | None
    """If its state is "used", this claim has used it. None if too many of the person's calls wait."""
    is_new: bool = False
    has_run_before: bool = False
    """Whether an identical call has lately run, with another approval."""


class ApprovalDesk:
    """Every method that reaches the database raises `StoreError` if that fails."""

    def __init__(
        self,
        current: CurrentConfig,
        urls: Urls,
        store: Store,
        vault: Vault,
        bus: EventBus,
        record: Recorder,
        keys: Sequence[bytes],
    ) -> None:
        """`keys` are the current one, and any from before a rotation."""
        self._current, self._urls, self._store, self._vault = current, urls, store, vault
        self._bus, self._record, self._keys = bus, record, keys

    def page(self, approval: Approval) -> str:
        return self._urls.to(f"{PAGES}/{approval.id}")

    @property
    def _seconds(self) -> float:
        return self._current.config.limits.approval_timeout / 1000

    def binding(self, wanted: Wanted, continuation: object = None) -> str:
        return self._bindings(wanted, continuation)[0]

    def _bindings(self, wanted: Wanted, continuation: object = None) -> list[str]:
        """Keyed, or arguments with few possible values could be read from them."""
        parts = jsonrpc.encode([wanted.user, wanted.server, wanted.tool, wanted.needs, continuation])
        return [hmac.new(key, parts + wanted.arguments, "sha256").hexdigest() for key in self._keys]

    async def claim(self, wanted: Wanted, continuation: object = None) -> Claim:
        """Use the call's approval if it has one. Otherwise find its request, or make one."""
        claim = await self._store.writing.run(self._claim, wanted, continuation, owner=wanted.user)
        if claim.approval and claim.is_new:
            self._bus.publish(Asked(claim.approval))
        return claim

    def _claim(self, wanted: Wanted, continuation: object) -> Claim:
        new = _new_request(wanted, self.binding(wanted), self._seconds)
        if not (claim := self._find_standing(wanted, continuation, new, save=False)).is_new:
            return claim
        # The arguments come first: a request without them could not be decided, and would block its call.
        # They are kept for the time to decide, and then the time to use the approval.
        self._vault.put(_vault_name(new), wanted.arguments.decode(), 2 * self._seconds)
        if not (claim := self._find_standing(wanted, continuation, new, save=True)).is_new:
            self._vault.put(_vault_name(new), None)  # another try was quicker
        return claim

    def _find_standing(self, wanted: Wanted, continuation: object, new: Approval, *, save: bool) -> Claim:
        """Like `_find`, but an approval expires if those who gave it could no longer do so."""
        while True:
            claim = self._find(wanted, continuation, new, save=save)
            if not (approval := claim.approval) or approval.state != "used" or self._stands(wanted, approval):
                return claim
            with self._store.approvals.changing(wanted.user) as own:
                own.save(replace(approval, expires=0))

    def _stands(self, wanted: Wanted, approval: Approval) -> bool:
        if not (auth := self._current.config.auth).enabled:
            return True
        accounts = filter(None, map(self._store.users.find, approval.deciders))
        approvers = [user_for(account, Credential()) for account in accounts if may_enter(auth, account)]
        return decisions.can_give_all(approvers, wanted.needs, wanted.user)

    def _find(self, wanted: Wanted, continuation: object, new: Approval, *, save: bool) -> Claim:
        """Use the call's approval, or return its request. If it has none, that is `new`."""
        with self._store.approvals.changing(wanted.user) as own:
            continued = own.bound_to(self._bindings(wanted, continuation)) if continuation else []
            same = own.bound_to(self._bindings(wanted))
            has_run = any(each.state == "used" for each in same)
            if approved := next((each for each in (*continued, *same) if each.state == "approved"), None):
                return Claim(own.save(replace(approved, state="used")))
            if undone := next((each for each in same if each.state != "used"), None):
                return Claim(undone, has_run_before=has_run)
            if len(own.where(state="waiting")) >= MAX_WAITING_PER_USER:
                return Claim(None)
            return Claim(own.save(new) if save else new, is_new=True, has_run_before=has_run)

    async def give_back(self, approval: Approval, binding: str | None = None) -> None:
        """Make a used approval usable again, for a call that has not run, or under `binding` for its rest."""

        def save() -> None:
            with self._store.approvals.changing(approval.user) as own:
                own.save(replace(approval, state="approved", binding=binding or approval.binding))

        await self._store.writing.run(save, owner=approval.user)

    async def get(self, approval_id: str, asker: str) -> Approval | None:
        return await self._store.reading.run(self._store.approvals.get, approval_id, owner=asker)

    async def decision_on(self, approval: Approval, seconds: float) -> Approval | None:
        """Wait until a request is decided, or the time is up. Return it as it is then."""
        deadline = time.monotonic() + seconds
        while (latest := await self.get(approval.id, approval.user)) and latest.state == "waiting":
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
        return latest

    async def arguments_of(self, approval: Approval, asker: str) -> str | None:
        return await self._store.reading.run(self._vault.get, _vault_name(approval), owner=asker)

    def forget_arguments_of(self, user: str) -> None:
        """Delete the arguments of all the person's requests. Blocks."""
        with self._store.approvals.changing(user) as own:
            theirs = own.where()
        for approval in theirs:
            self._vault.put(_vault_name(approval), None)

    async def has_run_before(self, approval: Approval, asker: str) -> bool:
        any_used = self._store.approvals.any_used
        return await self._store.reading.run(any_used, approval.user, approval.binding, owner=asker)

    async def waiting_for(self, user: User) -> list[Approval]:
        """Return the waiting requests that a person made or may decide, oldest first."""
        waiting = await self._store.reading.run(self._store.approvals.waiting, owner=user.id)
        visible = (each for each in waiting if decisions.may_see(user, each))
        return [each for each in visible if each.user == user.id or decisions.may_decide(user, each)]

    async def decide(self, user: User, approval: Approval, *, approve: bool, reason: str) -> bool:
        """Record a decision. Return False if it is not, or no longer, this person's to make."""

        def save() -> Approval | None:
            with self._store.approvals.changing(approval.user) as own:
                for latest in own.where(id=approval.id):
                    if decisions.may_decide(user, latest):
                        yes = decisions.approved_by(user, latest, time.time() + self._seconds)
                        return own.save(yes if approve else decisions.denied_by(user, latest, reason))
            return None

        if (decided := await self._store.writing.run(save, owner=user.id)) is None:
            return False
        detail = f"request {approval.id} of {approval.user}" + (
            f": {reason}" if reason and not approve else ""
        )
        entry = AuditRecord("admin", "approve" if approve else "deny", "ok", detail=detail).by(user)
        self._record(replace(entry, server=approval.server, target=approval.tool))
        if decided.state != "waiting":
            self._bus.broadcast(Decided(approval.user, approval.id))
        return True


def _new_request(wanted: Wanted, binding: str, seconds: float) -> Approval:
    now = time.time()
    return Approval(
        id=secrets.token_urlsafe(16),
        binding=binding,
        user=wanted.user,
        client=wanted.client,
        server=wanted.server,
        tool=wanted.tool,
        needs=[list(need) for need in wanted.needs],
        deciders=[],
        state="waiting",
        reason="",
        created=now,
        expires=now + seconds,
    )


def _vault_name(approval: Approval) -> str:
    return f"approval {approval.id}"
