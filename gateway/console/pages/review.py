"""The admins' page of changed definitions."""

from contextlib import suppress

from gateway.access.audit import AuditRecord
from gateway.catalog.review.records import Superseded
from gateway.console.pages.names import people_with_a_page
from gateway.console.pages.page import Action, FormError, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.store import StoreError


async def _show(parts: Parts, visit: Visit) -> Values:
    await parts.reviewer.catch_up()
    servers = [
        server for server in sorted(parts.current.config.servers) if parts.reviewer.has_pending(server)
    ]
    read = parts.store.reading.run
    reviews = [await read(parts.reviewer.records.review, server, owner=visit.user.id) for server in servers]
    return {
        "reviews": [each for each in reviews if each.changes],
        "holds": parts.reviewer.holds,
        "people": await people_with_a_page(parts, visit),
    }


async def _accept(parts: Parts, visit: Visit) -> None:
    server, version = visit.fields.get("server", ""), visit.fields.get("version", "")
    if server not in parts.current.config.servers:
        raise FormError("Nothing was accepted, because that server is not in the configuration.", 404)
    try:
        summary = await parts.store.writing.run(
            parts.reviewer.records.accept, server, version, owner=visit.user.id
        )
    except Superseded as superseded:
        if not superseded.was_accepted:
            text = "Nothing was accepted: those are no longer the pending changes. Here is what waits now."
            raise FormError(text, 409) from None
    else:
        detail = f"version {version}; {summary}"
        parts.record(AuditRecord("admin", "review accept", "ok", server=server, detail=detail).by(visit.user))
    with suppress(StoreError):
        await parts.reviewer.catch_up()


_ACCEPT = Action("accept", _accept, "accepted", "Accepted. Every replica follows within a second.")
PAGE = Page("/admin/review", "Review", "review.html", _show, [_ACCEPT])
