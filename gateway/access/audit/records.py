"""The audit record, and the redaction that is applied before it is stored."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from msgspec import Raw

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
_MAX_TEXT, _MAX_SCANNED = 300, 2_000
_TOKEN_FILLER = "." * 43  # makes a token that was cut in two long enough to be masked
_HIDDEN = "***"

# Secrets in free text: an Authorization value, a password in a URL, a JWT, a private key, well-known
# vendors' tokens, and whatever follows a word such as "password". To stay linear, a pattern that has read
# far must not fail and then read the same text from a later start. So a JWT is looked for once in each run
# of its characters, and the group `before` keeps what precedes it there.
_LOOKS_SECRET = re.compile(
    r"(?i:\b(?:bearer|basic) ++[\w.~+/=-]{8,})"
    r"|(?<=://)[^/\s:@]{0,100}+:[^/\s@]{1,200}+(?=@)"
    r"|-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----[^-]*"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|sntry[su]_|AKIA)[\w-]{12,}"
    r"|(?i:(?:passw(?:or)?d|secret|token|(?:api|access|private)[_-]?key)"
    r"""["']?\s{0,3}[:=]\s{0,3}(?:"[^"]*+"|'[^']*+'|[^\s,&}]+))"""
    f"|{tokens.ANY_OF_OURS.pattern}"
)
_JWT = re.compile(r"(?<![\w-])(?>(?P<before>[\w-]*?)\beyJ)[\w-]++\.[\w-]++\.[\w-]*+")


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
    """The size of the result that the client or the script received."""
    call_id: str | None = None
    """The id of a script's call. The rows of its inner calls have it as their `parent_id`."""
    parent_id: str | None = None
    inner_bytes: int | None = None
    """The size of the results that a script kept out of the model's context. A failed one saves none."""
    time: float = field(default_factory=time.time)

    def by(self, user: User, client: str = "") -> "AuditRecord":
        """Set the caller. The client name from the consent page wins over the self-reported `client`."""
        self.user, self.credential = user.id, user.credential.id or None
        self.client = user.credential.client or client or None
        return self

    def note(self, detail: str) -> None:
        self.detail = f"{self.detail}; {detail}" if self.detail else detail


Recorder = Callable[[AuditRecord], None]

_COLUMNS = [each.name for each in fields(AuditRecord)]
_TEXTS = [each.name for each in fields(AuditRecord) if each.type in (str, str | None)]
_values_of, _texts_of = attrgetter(*_COLUMNS), attrgetter(*_TEXTS)


def payload(value: object) -> bytes:
    """Encode arguments or a result. A large one is omitted whole, since truncating could expose a secret."""
    if (size := _encoded_size(value)) <= MAX_PAYLOAD_BYTES:
        size = len(data := jsonrpc.encode(value))
    return data if size <= MAX_PAYLOAD_BYTES else _omitted(size)


def _encoded_size(value: object) -> int:
    """The size of a value that is JSON already, or whose members are, without copying it. Otherwise 0."""
    if isinstance(value, dict) and all(isinstance(member, Raw) for member in value.values()):
        return len(jsonrpc.encode(dict.fromkeys(value, 0))) - len(value) + sum(map(len, value.values()))
    return len(value) if isinstance(value, Raw) else 0


def _omitted(size: int) -> bytes:
    return jsonrpc.encode({"omittedBytes": size})


def payload_bytes(record: AuditRecord) -> int:
    return len(record.arguments or b"") + len(record.result or b"")


def omit_payloads(record: AuditRecord) -> None:
    """Replace arguments and a result by their sizes, where that is shorter."""
    record.arguments, record.result = (
        data and min(data, _omitted(len(data)), key=len) for data in (record.arguments, record.result)
    )


def clip_texts(record: AuditRecord) -> int:
    """Cut texts that a client or a server has made long. Returns their length if it is unusual, else 0."""
    if sum(map(len, filter(None, _texts_of(record)))) <= _MAX_TEXT:
        return 0
    for name, text in zip(_TEXTS, _texts_of(record), strict=True):
        if text and len(text) > _MAX_SCANNED:
            setattr(record, name, text[:_MAX_SCANNED] + _TOKEN_FILLER)
    return sum(map(len, filter(None, _texts_of(record))))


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
    if "eyJ" in value:
        value = _JWT.sub(rf"\g<before>{_HIDDEN}", value)
    return _LOOKS_SECRET.sub(_HIDDEN, value)
