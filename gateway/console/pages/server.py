"""One server's page. An admin adds and changes a stored server here, and only looks at a file's."""

from dataclasses import asdict, replace
from itertools import islice

from gateway.access.policy import ANY_TOOL, Permissions, permits
from gateway.catalog.entry_faults import entry_faults
from gateway.config import Config
from gateway.config.presets import PRESETS, needs_own_client
from gateway.console.pages import server_actions, servers
from gateway.console.pages.live import fingerprint
from gateway.console.pages.page import Action, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError
from gateway.store.audit import ANY_FAILURE
from gateway.upstream.credentials.oauth_client import callback_url
from gateway.upstream.stored.entries import REMOTE_PRESETS, settings_in
from gateway.upstream.stored.settings import MASK, SIGN_INS, Settings

_NAMES_SHOWN = _FAULTS_SHOWN = 5


def _of_preset(name: str) -> Settings:
    preset = REMOTE_PRESETS[name]
    oauth = preset["oauth"]
    texts = {"description": preset["description"], "issuer": oauth.get("issuer", "")}
    return Settings(preset["url"], name, sign_in="oauth", scopes=" ".join(oauth["scopes"]), **texts)


def _form(parts: Parts, visit: Visit, blank: Settings, saved: Settings | None = None) -> Values:
    """The form's values: those of `blank`, or of a form that was refused, with secrets masked."""
    shown, lost = blank.masked(), False
    if visit.is_post and "sign_in" in visit.fields:
        typed = Settings.of(visit.fields)
        lost = any(MASK not in text for text in typed.secrets().values())
        lost = lost or any(value not in ("", MASK) for _, value in typed.header_lines)
        shown = typed.masked()
        if saved is None or typed.url != saved.masked().url:  # a mask would bring back the saved URL
            shown = replace(shown, url="" if MASK in shown.url else shown.url)
    return {
        "form": asdict(shown),
        "saved": saved and saved.masked(),
        "lost_secrets": lost,
        "sign_ins": SIGN_INS,
        "needs_own_client": needs_own_client(shown.preset),
        "redirect_uri": shown.issuer and callback_url(parts.urls, shown.issuer),
    }


async def _show_new(parts: Parts, visit: Visit) -> Values:
    preset = visit.fields.get("preset", "")
    preset = preset if preset in REMOTE_PRESETS else ""
    return _form(parts, visit, _of_preset(preset) if preset else Settings()) | {
        "name": visit.fields.get("name", "") if visit.is_post else preset,
        "presets": list(REMOTE_PRESETS),
        "launched_presets": [name for name in PRESETS if name not in REMOTE_PRESETS],
    }


def _is_allowed_to_anybody(config: Config, server: str) -> bool:
    """Each rule is asked by itself, since a service account in its group escapes what the others deny."""
    return config.access is None or any(
        permits(config, Permissions(frozenset({group})), server, ANY_TOOL) for group in config.access
    )


async def _show(parts: Parts, visit: Visit) -> Values:
    await parts.stored.catch_up()  # another replica may have just saved it
    name, config = visit.path["name"], parts.current.config
    if (entry := config.servers.get(name)) is None:
        raise PageError("There is no server of that name. It may have been removed.", 404)
    source, row = servers.source_of(parts, name), parts.stored.rows.get(name)
    health = None if entry.disabled else parts.reports.servers.one(name, visit.user)
    failing = sorted(parts.reports.servers.failing(name))
    accounts = sum(key.server == name for key in parts.broker.accounts.rows)
    is_unused = not entry.disabled and not _is_allowed_to_anybody(config, name)
    listed = [] if entry.disabled else parts.catalog.listing(name, visit.user.id).tools
    by_name = {tool["name"]: tool for tool in listed}
    faults = list(islice(entry_faults(entry, by_name), _FAULTS_SHOWN)) if listed else []
    is_held = parts.reviewer.holds(name) and parts.reviewer.has_pending(name)
    saved = settings_in(row) if row and source == "console" else None
    return _form(parts, visit, saved or Settings(), saved) | {
        "heading": name,
        "name": name,
        "path": servers.PATH_OF_ONE + name,
        "entry": entry,
        "source": source,
        "row": row,
        "health": health,
        "failing": failing[:_NAMES_SHOWN],
        "more_failing": len(failing[_NAMES_SHOWN:]),
        "any_failure": ANY_FAILURE,
        "accounts": accounts,
        "is_unused": is_unused,
        "faults": faults,
        "is_held": is_held,
        "fingerprint": fingerprint([health] if health else [], failing, accounts, is_unused, faults, is_held),
        "verdict": None,
    }


_ACTIONS = [
    Action("save", server_actions.save, "saved", "Saved."),
    Action("test", server_actions.try_out),
    Action("restart", server_actions.restart, "restarted", servers.RESTARTING),
    Action("disable", server_actions.disable, "disabled", "Disabled. Connected accounts are kept."),
    Action("enable", server_actions.enable, "enabled", "Enabled."),
    Action("remove", server_actions.remove),
]
_ADD = Action("add", server_actions.add)
PAGES = [
    Page(f"{servers.PATH}/new", "Add a server", "server_new.html", _show_new, [_ADD], under=servers.PAGE),
    Page(
        servers.PATH_OF_ONE + "{name:path}",
        "Server",
        "server.html",
        _show,
        _ACTIONS,
        under=servers.PAGE,
        notices={"added": "Added."},
    ),
]
