"""The audit record, and the redaction that is applied before it is stored."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from adapters.protocol import jsonrpc
from gateway.access.identity import User, tokens
from gateway.config.credentials import names_a_credential

Kind = Literal["call", "sign-in", "admin"]
Outcome = Literal[
    "ok",
    "input_required",
    "error",
    "invalid",
    "refused",
    "limited",
    "unconnected",
    "unavailable",
    "cancelled",
]

MAX_PAYLOAD_BYTES = 65_536
_MAX_TEXT = 300
_HIDDEN = "***"

# Secrets in free text: an Authorization value, a password in a URL, a JWT, a private key, well-known
# vendors' tokens, and whatever follows a word such as "password".
_LOOKS_SECRET = re.compile(
    r"(?i:\b(?:bearer|basic) +[\w.~+/=-]{8,})"
    r"|(?<=://)[^/\s:@]{0,100}:[^/\s@]{1,200}(?=@)"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|sntry[su]_|AKIA)[\w-]{12,}"
    r"|(?i:(?:passw(?:or)?d|secret|token|(?:api|access|private)[_-]?key)"
    r"""["']?\s{0,3}[:=]\s{0,3}(?:"[^"]*"|'[^']*'|[^\s,&}]+))"""
    f"|{tokens.ANY_OF_OURS.pattern}"
)


@dataclass(slots=True)
class AuditRecord:
    kind: Kind
    action: str
    """The MCP method, or the step of a sign-in, or the command."""
    outcome: Outcome = "error"
    user: str | None = None
    client: str | None = None
    credential: str | None = None
    server: str | None = None
    target: str | None = None
    """The upstream's own name for the tool or prompt. A resource's URI can hold a secret and is left out."""
    milliseconds: float | None = None
    detail: str | None = None
    arguments: bytes | None = None
    result: bytes | None = None
    result_bytes: int | None = None
    """The size of the result that the client received."""
    time: float = field(default_factory=time.time)

    def by(self, user: User, client: str = "") -> "AuditRecord":
        """Set the caller. The client name from the consent page wins over the self-reported `client`."""
        self.user, self.credential = user.id, user.credential.id or None
        self.client = user.credential.client or client or None
        return self


Recorder = Callable[[AuditRecord], None]

_COLUMNS = [each.name for each in fields(AuditRecord)]
_TEXTS = [each.name for each in fields(AuditRecord) if each.type in (str, str | None)]
_values_of = attrgetter(*_COLUMNS)


def payload(value: object) -> bytes:
    """Encode arguments or a result. A large one is omitted whole, since truncating could expose a secret."""
    data = jsonrpc.encode(value)
    return data if len(data) <= MAX_PAYLOAD_BYTES else jsonrpc.encode({"omittedBytes": len(data)})


def as_row(record: AuditRecord, secrets: Collection[str] = ()) -> dict[str, Any]:
    """Return the redacted row to store. `secrets` are those in the configuration, longest first."""
    row = dict(zip(_COLUMNS, _values_of(record), strict=True))
    for name in _TEXTS:
        row[name] = row[name] and _plain(row[name])
    for name in ("arguments", "result"):
        try:
            row[name] = (
                row[name] and jsonrpc.encode(_without_secrets(jsonrpc.decode(row[name]), secrets)).decode()
            )
        except jsonrpc.MALFORMED:
            row[name] = None
    return row


def _plain(value: str) -> str:
    """Make untrusted text safe to store. PostgreSQL refuses a NUL, and terminals obey escape codes."""
    text = tokens.ANY_OF_OURS.sub(_HIDDEN, value)[:_MAX_TEXT]
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)


def _without_secrets(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {
            _without_secrets(key, secrets): _HIDDEN
            if names_a_credential(key)
            else _without_secrets(item, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_secrets(item, secrets) for item in value]
    if not isinstance(value, str):
        return value
    for secret in secrets:
        value = value.replace(secret, _HIDDEN)
    return _LOOKS_SECRET.sub(_HIDDEN, value)
