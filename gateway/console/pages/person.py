"""The admins' page of one person: their rights, credentials and connected accounts, and their removal."""

from functools import partial

from gateway.access.audit import AuditRecord
from gateway.access.identity import User
from gateway.access.identity.accounts import keeping_admin
from gateway.access.identity.admission import Profile, recheck_state, user_for, why_shut_out
from gateway.access.identity.user import USER_NAME, Credential
from gateway.catalog.explain import Explainer
from gateway.console.pages import credentials, people
from gateway.console.pages.connect import state_of_account
from gateway.console.pages.once import once
from gateway.console.pages.page import Action, FormError, Onward, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.health import State
from gateway.infra.web.requests import PageError
from gateway.store import Account
from gateway.store.last_admin import LastAdmin
from gateway.upstream.credentials import LinkingFailed
from gateway.upstream.requirements import digest

_LAST_ADMIN = "This is the last admin who can sign in. Make somebody else an admin first."
_NOBODY = "There is nobody of that name. They may have been removed."


async def _find(parts: Parts, visit: Visit) -> Account | None:
    if not USER_NAME.fullmatch(name := visit.path["name"]):
        raise PageError(_NOBODY, 404)
    return await parts.store.reading.run(parts.store.users.find, name, owner=visit.user.id)


async def _account(parts: Parts, visit: Visit) -> Account:
    """The account that a form is about. One that was left open must not reach a successor of that name."""
    account = await _find(parts, visit)
    if account is None or visit.fields.get("since", str(account.created)) != str(account.created):
        raise PageError(_NOBODY, 404)
    return account


def _version(account: Account) -> str:
    return digest(account.groups, account.admin)[:16]


def _linked(parts: Parts, user: User) -> dict[str, tuple[float, State | None]]:
    """By server, when the person connected it, and how it does for them. None if it is not in use."""
    linked = {}
    for key, row in parts.broker.accounts.rows.items():
        if key.holder == user.id:
            is_in_use = parts.broker.has_own_credentials(key.server, user.id)
            linked[key.server] = row.created, state_of_account(parts, user, key.server) if is_in_use else None
    return linked


async def _show(parts: Parts, visit: Visit) -> Values:
    name, config = visit.path["name"], parts.current.config
    if (account := await _find(parts, visit)) is None:
        if (removal := await parts.offboarding.latest_removal(name)) is None:
            raise PageError(_NOBODY, 404)
        return {"heading": name, "account": None, "removal": removal}
    await parts.broker.accounts.catch_up()
    tool, verdict = visit.fields.get("tool", "")[:300].strip(), None
    if tool:
        keys = await parts.store.reading.run(parts.store.keys.all, name, owner=visit.user.id)
        verdict = Explainer(config, parts.catalog, parts.broker).explain(account, keys, tool)
    return await credentials.values(parts, visit, name) | {
        "heading": name,
        "account": account,
        "version": _version(account),
        "standing": people.status_of(config.auth, account),
        "shut_out": None if account.disabled else why_shut_out(config.auth, account),
        "recheck": recheck_state(config.auth, account),
        "provider_groups": Profile(**account.profile).groups,
        "known_groups": people.known_groups(parts),
        "linked": _linked(parts, user_for(account, Credential())),
        "failures": {
            server: failure.cause()
            for server in parts.current.config.servers
            if (failure := parts.pool.troubles.failing(server).get(name))
        },
        "tool": tool,
        "verdict": verdict,
    }


def _record(parts: Parts, visit: Visit, action: str, detail: str, server: str | None = None) -> None:
    record = AuditRecord("admin", action, "ok", server=server, target=visit.path["name"], detail=detail)
    parts.record(record.by(visit.user))


async def _change(parts: Parts, visit: Visit, action: str, account: Account, **wanted: object) -> None:
    if not (changes := {field: value for field, value in wanted.items() if getattr(account, field) != value}):
        return
    change = partial(
        parts.store.users.change, account.name, keeping_admin(parts.current.config.auth), **changes
    )
    try:
        await parts.store.writing.run(change, owner=visit.user.id)
    except LastAdmin:
        raise FormError(_LAST_ADMIN, 409) from None
    _record(parts, visit, action, ", ".join(f"{field}: {value}" for field, value in changes.items()))
    await parts.authenticator.catch_up()


async def _update(parts: Parts, visit: Visit) -> Onward | None:
    account, groups, admin = await _account(parts, visit), people.groups_in(visit), "admin" in visit.fields
    is_stale = visit.fields.get("version", _version(account)) != _version(account)
    if is_stale and (account.groups, account.admin) != (groups, admin):
        now = f"{', '.join(account.groups) or 'no groups'}; {'an' if account.admin else 'not an'} admin"
        raise FormError(f"Somebody has changed this meanwhile, to: {now}. Save again to replace that.", 409)
    await _change(parts, visit, "user update", account, groups=groups, admin=admin)
    return Onward("/", "") if account.name == visit.user.id and not admin else None


async def _disable(parts: Parts, visit: Visit) -> None:
    await _change(parts, visit, "user disable", await _account(parts, visit), disabled=True)


async def _enable(parts: Parts, visit: Visit) -> None:
    await _change(parts, visit, "user enable", await _account(parts, visit), disabled=False)


async def _remove(parts: Parts, visit: Visit) -> None:
    if await _find(parts, visit):
        await _account(parts, visit)  # which refuses a form that was meant for a predecessor
    guard = keeping_admin(parts.current.config.auth)
    try:
        await parts.offboarding.remove(visit.path["name"], guard, partial(_record, parts, visit))
    except LastAdmin:
        raise FormError(_LAST_ADMIN, 409) from None


async def _create_key(parts: Parts, visit: Visit) -> None:
    await credentials.create_key(parts, visit, (await _account(parts, visit)).name)


async def _revoke(parts: Parts, visit: Visit) -> None:
    await credentials.revoke(parts, visit, (await _account(parts, visit)).name)


@once
async def _disconnect(parts: Parts, visit: Visit) -> Onward:
    name, server = (await _account(parts, visit)).name, visit.fields.get("server", "")
    try:
        person = User(name, credential=Credential(client="an admin"))
        was_connected, is_revoked = await parts.linking.disconnect_own(server, person)
    except LinkingFailed:
        was_connected, is_revoked = True, False
    if was_connected:
        _record(parts, visit, "disconnect", "revoked" if is_revoked else "not revoked", server)
    return Onward(f"{people.PATH}/{name}", "revoked-there" if is_revoked else "disconnected")


_ACTIONS = [
    Action("update", _update, "updated", "Saved. It applies at once."),
    Action(
        "disable", _disable, "disabled", "Disabled. Their keys are refused, and their sign-ins have ended."
    ),
    Action("enable", _enable, "enabled", "Enabled. Their keys work again, and they can sign in."),
    Action("remove", _remove),
    Action("create", _create_key, "created"),
    Action("revoke", _revoke, "revoked", credentials.REVOKED),
    Action("disconnect", _disconnect),
]
_NOTICES = {
    "added": "Added. Make them a key below, unless single sign-on is to claim this account.",
    "revoked-there": "Disconnected, and revoked at the provider.",
    "disconnected": "Disconnected. To be sure, also revoke the access at the provider.",
}
PAGE = Page(
    people.PATH + "/{name}", "Person", "person.html", _show, _ACTIONS, under=people.PAGE, notices=_NOTICES
)
