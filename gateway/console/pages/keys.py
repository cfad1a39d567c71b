"""A person's keys and signed-in clients, which the store knows only by their ids."""

import asyncio

from starlette.responses import Response

from gateway.access.audit import AuditRecord, Recorder
from gateway.access.identity import Authenticator
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.infra.web.requests import PageError
from gateway.store import Store

_PATH = "/keys"


def add_keys(
    site: Site, layout: Layout, store: Store, authenticator: Authenticator, record: Recorder
) -> None:
    async def show(visit: Visit) -> Response:
        keys = await asyncio.to_thread(store.keys.all, visit.user.id)
        grants = await asyncio.to_thread(store.grants.all, visit.user.id)
        return layout.page(visit, _PATH, "keys.html", keys=keys, grants=grants[::-1])

    def revoke_own(user: str, credential: str) -> None:
        if any(key.id == credential for key in store.keys.all(user)):
            store.keys.revoke(credential)
        elif any(grant.id == credential for grant in store.grants.all(user)):
            store.grants.revoke(credential)
        else:
            raise PageError("You have no such key or client. It may be revoked already.", 404)

    async def revoke(visit: Visit) -> Response:
        credential = visit.fields.get("id", "")
        await asyncio.to_thread(revoke_own, visit.user.id, credential)
        record(AuditRecord("sign-in", "revoke", "ok", detail=credential).by(visit.user))
        await authenticator.catch_up()
        return layout.back_to(_PATH, "revoked")

    site.add("GET", _PATH, show)
    site.add("POST", f"{_PATH}/revoke", revoke)
