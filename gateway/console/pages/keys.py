"""The page of a person's keys and signed-in clients. The store knows them only by their ids."""

from gateway.access.audit import AuditRecord
from gateway.console.pages.page import Action, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError
from gateway.store import Store


async def _show(parts: Parts, visit: Visit) -> Values:
    keys = await parts.store.reading.run(parts.store.keys.all, visit.user.id, owner=visit.user.id)
    grants = await parts.store.reading.run(parts.store.grants.all, visit.user.id, owner=visit.user.id)
    return {"keys": keys, "grants": grants[::-1]}


def _revoke_own(store: Store, user: str, credential: str) -> None:
    if any(key.id == credential for key in store.keys.all(user)):
        store.keys.revoke(credential)
    elif any(grant.id == credential for grant in store.grants.all(user)):
        store.grants.revoke(credential)
    else:
        raise PageError("You have no such key or client. It may be revoked already.", 404)


async def _revoke(parts: Parts, visit: Visit) -> None:
    credential = visit.fields.get("id", "")
    await parts.store.writing.run(_revoke_own, parts.store, visit.user.id, credential, owner=visit.user.id)
    parts.record(AuditRecord("sign-in", "revoke", "ok", detail=credential).by(visit.user))
    await parts.authenticator.catch_up()


_REVOKE = Action("revoke", _revoke, "revoked", "Revoked. It stops working at once.")
PAGE = Page("/keys", "My keys and clients", "keys.html", _show, [_REVOKE])
