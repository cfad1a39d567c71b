"""Turns stored settings into entries of the configuration, and merges them with the files' entries."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from gateway.config import Config, ServerConfig
from gateway.config.presets import PRESETS, needs_own_client
from gateway.config.schema import DASHBOARD
from gateway.store import Store, Vault
from gateway.store.servers import ServerRow, ServerRows
from gateway.upstream import names
from gateway.upstream.requirements import digest
from gateway.upstream.stored.settings import MASK, SIGN_INS, WITH_HEADER, WITH_OAUTH, Invalid, Settings

REMOTE_PRESETS = {name: preset for name, preset in PRESETS.items() if "url" in preset}
"""The presets that the console offers. The others start a program, which only a file may ask for."""

NAME = re.compile(r"(?!.*__)[A-Za-z0-9][A-Za-z0-9_-]{0,31}(?<!_)")

_MAX_LENGTH = 4_096
_PLACE = "stored "
_NOWHERE = "https://unusable.invalid"  # an entry needs a URL, and one with a fault is never connected to
_LOST_SECRETS = "its secrets do not open with this gateway's secret key. Enter them again in the console"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade", "toolbooth-via"}
_LABELS = {"url": "The URL", "type": "The transport", "headers": "A header", "issuer": "The issuer"}


class StoredEntry(ServerConfig):
    """The entry of a stored server."""

    id: str = ""
    fault: str = ""
    """Why no connection can be made from it."""

    def place(self, address_digest: str) -> str:
        """What accounts are bound to. It has the id, so a later server of the same name gets none."""
        return _PLACE + digest(address_digest, self.id)


def is_stored_place(place: str) -> bool:
    """Whether an account is for a stored server, which may since have been removed."""
    return place.startswith(_PLACE)


def check_name(name: str, others: Collection[str]) -> None:
    """Raise `Invalid` unless a new server can have this name without renaming any other's tools."""
    if not NAME.fullmatch(name):
        raise Invalid(
            "The name needs 1 to 32 letters, digits, - and _. It begins with a letter or digit, "
            "has no __ and does not end in _."
        )
    taken = {*others, *names.prefixes(others, 128).values(), DASHBOARD}
    if name.lower() in map(str.lower, taken):
        raise Invalid("Another server has that name, or uses it in its tools' names. Choose another.")


def entry_of(settings: Settings, server_id: str = "", *, disabled: bool = False) -> StoredEntry:
    """Make the entry, or raise `Invalid`. Nothing in it is read from this machine or run on it."""
    _check_texts(settings)
    keys: dict[str, Any] = {
        "preset": settings.preset or None,
        "url": settings.url,
        "type": settings.transport,
        "headers": _headers(settings),
        "oauth": _oauth(settings),
        "review": settings.review,
    }
    try:
        entry = StoredEntry.model_validate(
            {**keys, **_for_catalog(settings), "disabled": disabled, "id": server_id}
        )
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        label = next((_LABELS[key] for key in map(str, fault["loc"]) if key in _LABELS), "The server")
        raise Invalid(f"{label} {fault.get('ctx', {}).get('error', 'has an unknown setting.')}") from None
    if any("@" in urlsplit(url).netloc for url in (settings.url, settings.issuer)):
        raise Invalid("An address has a user name or password in it. Give that as a token instead.")
    return entry


def _check_texts(settings: Settings) -> None:
    for text in asdict(settings).values():
        if "${" in text:
            raise Invalid("The console takes no ${VARIABLE}. Enter the value, or add the server in a file.")
        if MASK in text:
            raise Invalid(f"{MASK} stands for a hidden value. Enter the whole URL or header in its place.")
        if len(text) > _MAX_LENGTH or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
            raise Invalid(f"A field has a control character, or more than {_MAX_LENGTH:,} characters.")
    if settings.preset and settings.preset not in REMOTE_PRESETS:
        raise Invalid(f"The console's presets are {', '.join(REMOTE_PRESETS)}. Add any other in a file.")
    if settings.sign_in not in SIGN_INS or settings.transport not in ("auto", "http", "sse"):
        raise Invalid("Choose the sign-in and the transport from their lists.")
    if settings.transport != "auto" and settings.url.lower().startswith("ws"):
        raise Invalid("For a WebSocket URL, leave the transport at Find out.")
    if not settings.url:
        raise Invalid("Enter the server's URL. A server that is started by a command is added in a file.")


def _for_catalog(settings: Settings) -> dict[str, Any]:
    """The keys that hold whether or not the server can be connected to."""
    return {
        "description": settings.description,
        "allowTools": _words(settings.allow_tools) or None,
        "denyTools": _words(settings.deny_tools),
        "readOnlyTools": _words(settings.read_only_tools),
    }


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _headers(settings: Settings) -> dict[str, str]:
    lines = settings.header_lines
    if not all(name and value for name, value in lines):
        raise Invalid("Write each further header on a line of its own, as Name: value.")
    if settings.sign_in in WITH_HEADER:
        header = settings.header or "Authorization"
        if not (token := "${user:TOKEN}" if settings.sign_in == "personal" else settings.token):
            raise Invalid("Enter the token, or choose another sign-in.")
        lacks_scheme = header.lower() == "authorization" and " " not in token
        lines.append((header, f"Bearer {token}" if lacks_scheme else token))
    if not all(_HEADER_NAME.fullmatch(name) for name, _ in lines):
        raise Invalid("A header's name has a space, a colon or the like in it. Write it like X-Api-Key.")
    if len(named := {name.lower() for name, _ in lines}) < len(lines):
        raise Invalid("A header is given twice. Remove one.")
    if ours := named & _FRAMING_HEADERS:
        raise Invalid(f"The gateway sets the header {min(ours)} itself. Remove it.")
    return dict(lines)


def _oauth(settings: Settings) -> dict[str, object] | bool | None:
    if settings.sign_in not in WITH_OAUTH:
        if settings.sign_in == "auto" and settings.preset:
            raise Invalid("This preset needs credentials. Choose how to sign in.")
        return None if settings.sign_in == "auto" else False
    if settings.sign_in == "machine" and not settings.client_secret:
        raise Invalid("To sign in as an app, enter its issuer, client ID and client secret.")
    if settings.client_secret and not (settings.issuer and settings.client_id):
        raise Invalid("A client secret needs its client ID, and the issuer that may receive it. Enter both.")
    if needs_own_client(settings.preset) and not settings.client_id:
        raise Invalid("This provider needs an app of your own. Enter its client ID and secret.")
    return {
        "issuer": settings.issuer or None,
        "clientId": settings.client_id or None,
        "clientSecret": settings.client_secret or None,
        "scopes": settings.scopes or None,
        "shared": settings.sign_in == "shared",
        "grant": "client_credentials" if settings.sign_in == "machine" else None,
    }


def settings_in(row: ServerRow) -> Settings:
    return Settings.of({**row.settings, **row.secrets})


def entry_in(row: ServerRow) -> StoredEntry:
    """The row's entry. One that cannot be used keeps its rules for tools, and has a `fault`."""
    settings = settings_in(row)
    try:
        return entry_of(settings, row.id, disabled=row.disabled)
    except Invalid as error:
        is_lost = any(MASK in text for text in asdict(settings).values())
        keys = {"url": _NOWHERE, "disabled": row.disabled, "id": row.id, **_for_catalog(settings)}
        return StoredEntry.model_validate({**keys, "fault": _LOST_SECRETS if is_lost else str(error)})


def merged(config: Config, stored: Mapping[str, StoredEntry]) -> Config:
    """Add the stored servers to the files' configuration. A file's entry wins."""
    if not stored:
        return config
    added = {name: entry for name, entry in stored.items() if name not in config.servers}
    whole = config.model_copy(update={"servers": {**config.servers, **added}})
    outdated = set(config.unmatched_patterns())
    warnings = [*(text for text in config.warnings if text not in outdated), *whole.unmatched_patterns()]
    warnings += _clashes(config, stored)
    return whole.model_copy(update={"warnings": tuple(warnings)})


def _clashes(config: Config, stored: Collection[str]) -> Iterator[str]:
    """The console refuses a name that clashes, but a file can get one later."""
    for name, prefix in names.prefixes(config.servers, config.tool_search.max_name_length).items():
        if name in stored:
            yield f"{name}: the file's entry hides the console's server of that name. Remove one of them."
        elif prefix in stored:
            yield f"{name}: its tools' names get a suffix, since the console has a server called {prefix}."


def with_stored_servers(config: Config, store: Store, vault: Vault) -> Config:
    """The configuration that a gateway on this store would serve. Blocks, and raises `StoreError`."""
    rows = ServerRows(store.database, vault).all()
    return merged(config, {name: entry_in(row) for name, row in rows.items()})
