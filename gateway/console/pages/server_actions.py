"""What an admin does to a stored server. A form names it by its id too, so a late one hits no successor."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from adapters.tasks import Tasks
from gateway.access.audit import AuditRecord, Outcome
from gateway.console.pages import servers
from gateway.console.pages.once import once
from gateway.console.pages.page import FormError, Onward, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.trial import try_server
from gateway.infra.web.safe_fetch import TIMEOUT_SECONDS, FetchRefused
from gateway.store.servers import ServerRow
from gateway.upstream.registry import stored_spec
from gateway.upstream.stored.entries import check_name, entry_in, entry_of, settings_in
from gateway.upstream.stored.settings import Invalid, Settings, origin_in, with_saved_secrets

MAX_STORED = 500
_REVOKING_SECONDS = 10.0

_GONE = Onward(servers.PATH, "gone")
_CHANGED_MEANWHILE = (
    "Nothing was saved, because this server has been changed since the form was opened. Open its page in "
    "another tab to see how, or save again to replace that change."
)
_revocations = Tasks()


def _to_page(name: str, done: str) -> Onward:
    return Onward(servers.PATH_OF_ONE + name, done)


def _record(
    parts: Parts, visit: Visit, action: str, name: str, detail: str | None, outcome: Outcome = "ok"
) -> None:
    parts.record(AuditRecord("admin", f"server {action}", outcome, server=name, detail=detail).by(visit.user))


@contextmanager
def _refusing_the_form() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise FormError(str(error)) from None


async def _check(parts: Parts, visit: Visit, action: str, name: str, settings: Settings) -> None:
    """Raise `Invalid` unless the settings make an entry whose addresses pass the outbound guard."""
    entry_of(settings)
    for what, url in (("URL", settings.url), ("issuer", settings.issuer)):
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if url:
                    await parts.outbound.server_addresses(url)
        except TimeoutError:
            raise Invalid(f"Looking up the host of the {what} took too long. Try again.") from None
        except FetchRefused as refusal:
            _record(parts, visit, action, name, f"{origin_in(url)}: {refusal}", "refused")
            raise Invalid(
                f"The {what} is not allowed: {refusal}. Check its spelling. The console reaches public https "
                "addresses, and the networks that the configuration file lists in auth.privateNetworks."
            ) from None


async def _row_meant(parts: Parts, visit: Visit) -> ServerRow | None:
    """The stored server that the form was made for, unless it has been removed."""
    await parts.stored.catch_up()
    name = visit.path["name"]
    if "id" not in visit.fields and servers.source_of(parts, name) in ("file", "built in"):
        raise FormError("This server is not from the console. Change it in the configuration file.", 409)
    row = parts.stored.rows.get(name)
    return row if row and row.id == visit.fields.get("id") else None


async def _row_in_force(parts: Parts, visit: Visit) -> ServerRow | None:
    if (row := await _row_meant(parts, visit)) and servers.source_of(parts, row.name) != "console":
        raise FormError("Nothing was changed, because a file now has a server of this name.", 409)
    return row


def _has(parts: Parts, name: str, settings: Settings) -> bool:
    """Whether the server in force has these settings, as after the first sending of a form."""
    return servers.source_of(parts, name) == "console" and settings_in(parts.stored.rows[name]) == settings


async def add(parts: Parts, visit: Visit) -> Onward:
    name, settings = visit.fields.get("name", "").strip(), Settings.of(visit.fields)
    await parts.stored.catch_up()
    with _refusing_the_form():
        settings = with_saved_secrets(settings, Settings())
        if _has(parts, name, settings):
            return _to_page(name, "added")
        check_name(name, parts.current.config.servers)
        if len(parts.stored.rows) >= MAX_STORED:
            raise Invalid(f"The console keeps at most {MAX_STORED} servers. Remove one, or use a file.")
        await _check(parts, visit, "add", name, settings)
        is_disabled = "disabled" in visit.fields
        if await parts.stored.save(name, settings, None, visit.user.id, disabled=is_disabled):
            detail = f"{origin_in(settings.url)}; sign-in: {settings.sign_in}{'; disabled' * is_disabled}"
            _record(parts, visit, "add", name, detail)
        elif not _has(parts, name, settings):
            raise Invalid("Another server has just been given that name. Choose another.")
    return _to_page(name, "added")


async def save(parts: Parts, visit: Visit) -> Onward:
    if (row := await _row_in_force(parts, visit)) is None:
        return _GONE
    saved = settings_in(row)
    with _refusing_the_form():
        settings = with_saved_secrets(Settings.of(visit.fields), saved)
        if settings != saved and row.version != visit.fields.get("version"):
            raise FormError(_CHANGED_MEANWHILE, 409)
        await _check(parts, visit, "edit", row.name, settings)
    if changed := settings.differences(saved):
        if await parts.stored.save(row.name, settings, row, visit.user.id, disabled=row.disabled):
            _record(
                parts, visit, "edit", row.name, f"{origin_in(settings.url)}; changed {', '.join(changed)}"
            )
        elif not _has(parts, row.name, settings):
            raise FormError(_CHANGED_MEANWHILE, 409)
    return _to_page(row.name, "saved")


@once
async def try_out(parts: Parts, visit: Visit) -> Onward | Values:
    if (row := await _row_in_force(parts, visit)) is None:
        return _GONE
    spec = stored_spec(parts.current.config, row.name, entry_in(row))
    verdict = await try_server(parts.pool, spec, visit.user)
    _record(parts, visit, "test", row.name, None, verdict.outcome)
    return {"verdict": asdict(verdict)}


@once
async def restart(parts: Parts, visit: Visit) -> Onward:
    if (name := visit.path["name"]) not in parts.current.config.servers:
        return _GONE
    servers.restart(parts, visit, name)
    return _to_page(name, "restarted")


async def disable(parts: Parts, visit: Visit) -> Onward:
    return await _switch(parts, visit, "disable")


async def enable(parts: Parts, visit: Visit) -> Onward:
    return await _switch(parts, visit, "enable")


async def _switch(parts: Parts, visit: Visit, action: str) -> Onward:
    if (row := await _row_in_force(parts, visit)) is None:
        return _GONE
    if await parts.stored.switch(row, visit.user.id, disabled=action == "disable"):
        _record(parts, visit, action, row.name, None)
    return _to_page(row.name, f"{action}d")


@once
async def remove(parts: Parts, visit: Visit) -> Onward:
    if (row := await _row_meant(parts, visit)) is None and visit.path["name"] in parts.stored.rows:
        raise FormError("Nothing was removed. That server is gone, and this is a new one of its name.", 409)
    if row is None or not await parts.stored.remove(row):
        return Onward(servers.PATH, "removed")
    _record(parts, visit, "remove", row.name, None)
    requirements = stored_spec(parts.current.config, row.name, entry_in(row)).requirements
    revoking = _revocations.spawn(parts.linking.disconnect_everybody(row.name, requirements, visit.user))
    if not (await asyncio.wait([revoking], timeout=_REVOKING_SECONDS))[0]:
        return Onward(servers.PATH, "revoking")
    return Onward(servers.PATH, "removed" if revoking.result() else "unrevoked")
