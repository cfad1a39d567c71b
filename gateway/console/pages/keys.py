"""The page of a person's own keys and signed-in clients."""

from gateway.console.pages import credentials
from gateway.console.pages.page import Action, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError


def _why_no_new_key(parts: Parts, visit: Visit) -> str | None:
    auth, user = parts.current.config.auth, visit.user
    if not auth.enabled:
        return "Sign-in is off, so there are no keys."
    if user.credential.is_limited:
        return "You signed in with a key that has a tool set or an expiry, which cannot make another."
    if user.service:
        return "An admin makes the keys of a service account."
    return None if auth.member_keys or user.admin else "On this gateway, an admin makes the keys."


async def _show(parts: Parts, visit: Visit) -> Values:
    return await credentials.values(parts, visit, visit.user.id) | {
        "no_new_key": _why_no_new_key(parts, visit)
    }


async def _create(parts: Parts, visit: Visit) -> None:
    if refusal := _why_no_new_key(parts, visit):
        raise PageError(refusal, 403)
    await credentials.create_key(parts, visit, visit.user.id)


async def _revoke(parts: Parts, visit: Visit) -> None:
    await credentials.revoke(parts, visit, visit.user.id)


_ACTIONS = [Action("create", _create, "created"), Action("revoke", _revoke, "revoked", credentials.REVOKED)]
PAGE = Page("/keys", "My keys and clients", "keys.html", _show, _ACTIONS)
