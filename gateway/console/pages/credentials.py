"""Shows, makes and revokes one account's keys and sign-ins, for its own page and for an admin's."""

import time
from functools import partial

from gateway.access.audit import AuditRecord
from gateway.access.identity.accounts import keeping_admin
from gateway.access.identity.new_keys import LONGEST_LABEL, described, label_in
from gateway.console.pages.page import FormError, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError
from gateway.store import Grant, Key, KeyRefused, KeyTerms, Store
from gateway.store.last_admin import LastAdmin

_DAYS = {"1d": 1, "7d": 7, "30d": 30, "90d": 90, "365d": 365}
_LIFETIMES = {word: f"In {days} day{'s' * (days > 1)}" for word, days in _DAYS.items()} | {"never": "Never"}

REVOKED = "Revoked. It stops working at once."


async def _held_by(parts: Parts, visit: Visit, owner: str) -> tuple[list[Key], list[Grant]]:
    """The owner's keys and sign-ins. Somebody who signed in with a limited key gets only that key's."""
    read, mine = partial(parts.store.reading.run, owner=visit.user.id), visit.user.credential
    keys, grants = await read(parts.store.keys.all, owner), await read(parts.store.grants.all, owner)
    if mine.is_limited:
        return [k for k in keys if k.id == mine.key_id], [g for g in grants if g.key_id == mine.key_id]
    return keys, grants


async def values(parts: Parts, visit: Visit, owner: str) -> Values:
    """What the macros of `credentials.html` need."""
    keys, grants = await _held_by(parts, visit, owner)
    take = partial(parts.store.writing.run, parts.new_keys.take, visit.user, owner, owner=visit.user.id)
    return {
        "keys": keys[::-1],
        "grants": grants[::-1],
        "new_key": await take() if visit.fields.get("done") == "created" else None,
        "lifetimes": _LIFETIMES,
        "tool_sets": sorted(parts.current.config.tool_sets),
        "longest_label": LONGEST_LABEL,
        "now": time.time(),
    }


def _record(parts: Parts, visit: Visit, owner: str, action: str, detail: str) -> None:
    if owner == visit.user.id:
        parts.record(AuditRecord("sign-in", action, "ok", detail=detail).by(visit.user))
    else:
        parts.record(AuditRecord("admin", action, "ok", target=owner, detail=detail).by(visit.user))


async def create_key(parts: Parts, visit: Visit, owner: str) -> None:
    days = _DAYS.get(visit.one_of("expires", _LIFETIMES) or "never")
    tool_set = visit.fields.get("set") or None
    if tool_set and tool_set not in parts.current.config.tool_sets:
        raise FormError("That tool set is no longer configured. Choose another.")
    form = {"once": visit.once, **visit.fields}
    try:
        terms = KeyTerms(label_in(form.get("label", "")), tool_set, days and time.time() + days * 86_400)
        key = await parts.store.writing.run(
            parts.new_keys.make, visit.user, owner, terms, form, owner=visit.user.id
        )
    except KeyRefused as refusal:
        raise FormError(str(refusal)) from None
    if key:
        _record(parts, visit, owner, "key create", ", ".join(filter(None, [key.id, described(key)])))


def _exists(store: Store, credential: str) -> bool:
    return bool(store.keys.find(credential) or store.grants.by_ids([credential]))


async def revoke(parts: Parts, visit: Visit, owner: str) -> None:
    """Revoke the key or sign-in with the form's `id`. One that is gone already is no fault."""
    wanted, write = visit.fields.get("id", ""), partial(parts.store.writing.run, owner=visit.user.id)
    keys, grants = await _held_by(parts, visit, owner)
    was_there: object = None
    try:
        if any(key.id == wanted for key in keys):
            was_there = await write(parts.store.keys.revoke, wanted, keeping_admin(parts.current.config.auth))
        elif any(grant.id == wanted for grant in grants):
            was_there = await write(parts.store.grants.revoke, wanted)
        elif await write(_exists, parts.store, wanted.replace("\0", "")):
            raise PageError("That key or client is not on this page. Reload it.", 404)
    except LastAdmin:
        cause = "That is the only key with which an admin can sign in."
        raise FormError(f"{cause} First make another, with no expiry or tool set.", 409) from None
    if was_there:
        _record(parts, visit, owner, "revoke", wanted)
    await parts.authenticator.catch_up()
