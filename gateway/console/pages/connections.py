"""The page of the servers that a person has connected, or can connect."""

import asyncio
from dataclasses import dataclass

from gateway.access.identity import User
from gateway.console.pages.connect import refuse_outside_tool_sets, requirements_for
from gateway.console.pages.live import fingerprint
from gateway.console.pages.once import once
from gateway.console.pages.page import Action, FormError, Onward, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.health import ServerHealth
from gateway.infra.web.requests import PageError
from gateway.upstream.credentials import LinkingFailed
from gateway.upstream.requirements import AuthRequirements

_PATH = "/connections"
_NOTICE = "Disconnected. The gateway has deleted those credentials."
_UNREVOKED = f"{_NOTICE} They were not revoked where they were issued, so revoke them in your account there."


@dataclass(frozen=True)
class _Row:
    health: ServerHealth
    description: str
    requirements: AuthRequirements
    since: float | None
    page: str | None
    """The URL of the connect page, or None if only an admin can connect the server."""


async def _row(parts: Parts, user: User, health: ServerHealth) -> _Row | None:
    broker, entry = parts.broker, parts.current.config.servers.get(health.name)
    if (
        not entry
        or (requirements := broker.requirements(health.name)) is None
        or requirements.is_machine_grant
    ):
        return None
    account, page = (
        broker.accounts.rows.get(requirements.key(user.id)),
        broker.connect_prompt(health.name, user).url,
    )
    is_wanted = account or requirements.must_connect or health.connect_url or health.state == "unconnected"
    # A server can list for anybody, and ask for an account only when it is called.
    if is_wanted or await broker.storage.get(requirements.vault_name("challenge", user.id)):
        return _Row(health, entry.description, requirements, account.created if account else None, page)
    return None


async def _show(parts: Parts, visit: Visit) -> Values:
    user = visit.user
    await parts.broker.accounts.catch_up()
    found = await asyncio.gather(*(_row(parts, user, each) for each in parts.reports.servers.usable_by(user)))
    rows = [row for row in found if row]
    in_use = {row.health.name for row in rows if row.since and not row.requirements.is_for_everyone}
    accounts = parts.broker.accounts.rows.items()
    unused = {k.server: row.created for k, row in accounts if k.holder == user.id and k.server not in in_use}
    if user.tool_sets:
        unused = {}  # they would name servers outside the set
    return {
        "rows": rows,
        "unused": unused,
        "caution": _UNREVOKED if visit.fields.get("done") == "unrevoked" else "",
        "fingerprint": fingerprint([row.health for row in rows], [row.since for row in rows], unused),
    }


@once
async def _disconnect(parts: Parts, visit: Visit) -> Onward:
    server, user = visit.fields.get("server", ""), visit.user
    requirements = parts.broker.requirements(server)
    try:
        refuse_outside_tool_sets(parts, user, server)
        if "unused" in visit.fields or not (requirements and requirements.is_for_everyone):
            # People may always delete their own, whatever has become of the server or their access to it.
            was_connected, revoked = await parts.linking.disconnect_own(server, user)
        else:
            was_connected, revoked = await parts.linking.disconnect(
                requirements_for(parts, user, server), user
            )
    except LinkingFailed as failure:
        raise FormError(f"{failure} Try again.", 502) from None
    except PageError as refusal:
        raise FormError(str(refusal), refusal.status) from None
    return Onward(_PATH, "unrevoked" if was_connected and not revoked else "disconnected")


_DISCONNECT = Action("disconnect", _disconnect, "disconnected", _NOTICE)
PAGE = Page(_PATH, "My connections", "connections.html", _show, [_DISCONNECT])
