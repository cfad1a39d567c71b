"""Masks the credentials that a server quotes, so that they reach neither the client nor the audit trail."""

import re
from collections.abc import Iterable

from adapters.protocol import jsonrpc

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
            text = written = jsonrpc.decode(jsonrpc.mend_surrogates(string[0]))
        except jsonrpc.MALFORMED:
            return b"?"  # an invalid string cannot be masked, and its message stays invalid
        for secret in suspects:
            text = text.replace(secret, "***")
        return string[0] if text == written else jsonrpc.encode(text)

    return _STRING.sub(masked, data)


def _trace_of(secret: str) -> bytes:
    """The longest part of a secret that no JSON encoder escapes. PHP escapes `/`, Go `&` and Python `é`."""
    return max(_ESCAPED_BY_SOME.split(secret.encode(errors="replace")), key=len)
