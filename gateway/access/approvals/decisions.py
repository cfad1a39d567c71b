"""Who may see and decide a request for approval, and what a decision does. Does no I/O."""

from collections.abc import Sequence
from dataclasses import replace

from gateway.access.identity import User
from gateway.access.policy import EVERYONE
from gateway.store.approvals import Approval


def _can_give(user: User, groups: Sequence[str], caller: str) -> bool:
    # An approval is a person's word. A program must not give it by signing in with the key that it holds.
    if user.service or user.credential.is_limited:
        return False
    if user.id == caller:
        return not groups
    return EVERYONE in groups or bool(user.groups_among(groups))


def can_give_all(approvers: Sequence[User], needs: Sequence[Sequence[str]], caller: str) -> bool:
    return all(any(_can_give(user, need, caller) for user in approvers) for need in needs)


def why_impossible(caller: User, needs: Sequence[Sequence[str]]) -> str | None:
    if caller.service and not all(needs):
        return 'its approval is "self", which a service account cannot give'
    return None


def may_decide(user: User, approval: Approval) -> bool:
    return approval.state == "waiting" and any(
        _can_give(user, need, approval.user) for need in approval.needs
    )


def may_see(user: User, approval: Approval) -> bool:
    """Arguments can be confidential, so being an admin is not enough."""
    is_approver = any(_can_give(user, need, approval.user) for need in approval.needs)
    is_party = user.id in (approval.user, *approval.deciders)
    return is_approver or (is_party and not user.credential.is_limited)


def approved_by(user: User, approval: Approval, expires: float) -> Approval:
    """Strike off every approval that this person can give. The last one starts the time for using it."""
    needs = [need for need in approval.needs if not _can_give(user, need, approval.user)]
    decided = replace(approval, deciders=[*approval.deciders, user.id])
    return replace(decided, needs=needs) if needs else replace(decided, state="approved", expires=expires)


def denied_by(user: User, approval: Approval, reason: str) -> Approval:
    return replace(approval, deciders=[user.id], state="denied", reason=reason)


def waits_for(approval: Approval) -> str:
    """Say who has yet to approve, such as "ann, and a member of leads or security other than ann"."""
    return ", and ".join(
        f"{approver_in(groups)} other than {approval.user}" if groups else approval.user
        for groups in approval.needs
    )


def approver_in(groups: Sequence[str]) -> str:
    return "a person" if EVERYONE in groups else f"a member of {' or '.join(groups)}"
