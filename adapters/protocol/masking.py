"""Masks the credentials that a server quotes, so that they reach neither the client nor the audit trail."""

import re
from collections.abc import Iterable
from io import BytesIO

from adapters.protocol import jsonrpc, scanning
from adapters.turns import Work

SHORTEST = 8
"""The length from which a credential is masked. Anything shorter turns up in honest messages."""
SHORTEST_IN_DEFINITIONS = 20
"""The minimum length in lists and handshakes, where masking a chance match could break a schema."""

# A JSON string, and the colon that makes it a key. Optional ends keep the time linear on broken input.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?(?P<colon>\s*+:)?')
_ESCAPED_BY_SOME = re.compile(rb"[^\w.-]")


def mask(data: bytes, credentials: Iterable[str], shortest: int = SHORTEST) -> bytes:
    """Replace credentials by *** inside the string values of JSON. Keys and numbers stay as they are."""
    traces = {secret: _trace_of(secret) for secret in credentials if len(secret) >= shortest}
    if not (suspects := sorted((s for s in traces if traces[s] in data), key=len, reverse=True)):
        return data

    def masked(string: re.Match[bytes]) -> bytes:
        if string["colon"] or not any(traces[secret] in string[0] for secret in suspects):
            return string[0]
        try:
            written = jsonrpc.decode(jsonrpc.mend_surrogates(string[0]))
        except jsonrpc.MALFORMED:
            return b"?"  # an invalid string cannot be masked, and its message stays invalid
        return string[0] if (text := _hidden(written, suspects)) == written else jsonrpc.encode(text)

    return _STRING.sub(masked, data)


def mask_in_steps(data: bytes, credentials: Iterable[str], shortest: int = SHORTEST) -> Work[bytes]:
    """Do what `mask` does, for JSON of any size."""
    secrets = sorted((secret for secret in credentials if len(secret) >= shortest), key=len, reverse=True)
    if not secrets or not (yield from scanning.contains(data, *map(_trace_of, secrets))):
        return data
    masked, unwritten = BytesIO(), ""
    for kind, piece in scanning.pieces(data):
        yield
        if kind == "tokens":
            masked.write(mask(piece, secrets, shortest))
        elif kind == "quote":
            masked.write(jsonrpc.encode(_hidden(unwritten, secrets))[1:])
            unwritten = ""
        else:
            try:
                unwritten += jsonrpc.decode(jsonrpc.mend_surrogates(b'"%b"' % piece))
            except jsonrpc.MALFORMED:
                return masked.getvalue()  # an invalid string cannot be masked, and its message stays invalid
            cut = _safe_cut(unwritten, secrets)
            masked.write(jsonrpc.encode(_hidden(unwritten[:cut], secrets))[1:-1])
            unwritten = unwritten[cut:]
    return masked.getvalue()


def _safe_cut(text: str, secrets: list[str]) -> int:
    """How much of an unfinished text can be masked now: no secret lies across that place, or begins to."""
    cut = max(len(text) - len(secrets[0]), 0)
    for secret in secrets:
        # As `replace` finds them: from the left, and without overlaps.
        start = len(text) - len(text.split(secret, text.count(secret, 0, cut))[-1])
        if 0 <= (found := text.find(secret, start)) < cut:
            return found
    return cut


def _hidden(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def _trace_of(secret: str) -> bytes:
    """The longest part of a secret that no JSON encoder escapes. PHP escapes `/`, Go `&` and Python `é`."""
    return max(_ESCAPED_BY_SOME.split(secret.encode(errors="replace")), key=len)
