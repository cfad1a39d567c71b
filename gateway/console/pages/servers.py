"""The admins' list of servers, with their health."""

from gateway.access.audit import AuditRecord
from gateway.config.built_in import is_built_in
from gateway.console.pages.live import fingerprint
from gateway.console.pages.once import once
from gateway.console.pages.page import Action, FormError, Onward, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports import ReportError
from gateway.upstream.pool import Unavailable
from gateway.upstream.stored import StoredEntry

PATH, PATH_OF_ONE = "/admin/servers", "/admin/server/"
RESTARTING = "Restarting. Calls that are under way finish first."

_NOTICES = {"removed": "Removed, together with its secrets and the accounts that were connected to it."}
_CAUTIONS = {
    "unrevoked": "Removed, but its provider did not revoke every connected account's tokens. "
    "The audit trail names those people, who can revoke the access in their accounts there.",
    "revoking": "Removed. People's tokens are still being revoked. The audit trail will say how that went.",
    "gone": "Nothing was changed, because that server has been removed meanwhile.",
}


def source_of(parts: Parts, name: str) -> str:
    entry = parts.current.config.servers.get(name)
    if entry is None or is_built_in(entry):
        return "built in" if entry else ""
    return "console" if isinstance(entry, StoredEntry) else "file"


async def _show(parts: Parts, visit: Visit) -> Values:
    values: Values = {}
    is_probe = visit.is_post and visit.url == parts.urls.to(PATH)
    try:
        health = await parts.reports.health(visit.user, probe=is_probe)
    except ReportError as error:
        health, values["problem"] = await parts.reports.health(visit.user), str(error)
    if health.probed:
        parts.record(AuditRecord("admin", "probe", "ok", detail=health.summary).by(visit.user))
    entries = parts.current.config.servers
    disabled = sorted((name for name, entry in entries.items() if entry.disabled), key=str.lower)
    sources = {name: source_of(parts, name) for name in entries}
    return values | {
        "health": health,
        "disabled": disabled,
        "sources": sources,
        "last_errors": parts.reports.history.last_errors,
        "caution": _CAUTIONS.get(visit.fields.get("done", "")),
        "fingerprint": fingerprint(health.servers, disabled, sources, health.warnings),
    }


def restart(parts: Parts, visit: Visit, server: str) -> None:
    if server not in parts.current.config.servers or parts.current.config.servers[server].disabled:
        raise FormError("Nothing was restarted, because no enabled server has that name.", 404)
    try:
        parts.pool.restart(server)
    except Unavailable as error:
        raise FormError(str(error), 503) from None
    parts.reports.history.last_errors.pop(server, None)
    parts.record(AuditRecord("admin", "restart", "ok", server=server).by(visit.user))


@once
async def _restart(parts: Parts, visit: Visit) -> Onward:
    restart(parts, visit, visit.fields.get("server", ""))
    return Onward(PATH, "restarted")


_ACTIONS = [Action("restart", _restart, "restarted", RESTARTING)]
PAGE = Page(PATH, "Servers", "servers.html", _show, _ACTIONS, methods=("GET", "POST"), notices=_NOTICES)
