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


def mask(data: bytes, credentials: Iterable[str], shortest: int = SHORTEST) -> bytes:
    """Replace credentials by *** inside the string values of JSON. Keys and numbers stay as they are."""
    written = {secret: jsonrpc.encode(secret)[1:-1] for secret in credentials if len(secret) >= shortest}
    if not (quoted := sorted((s for s in written if written[s] in data), key=len, reverse=True)):
        return data

    def masked(string: re.Match[bytes]) -> bytes:
        if string["colon"] or not any(written[secret] in string[0] for secret in quoted):
            return string[0]
        try:
            text = jsonrpc.decode(jsonrpc.mend_surrogates(string[0]))
        except jsonrpc.MALFORMED:
            return b""  # an invalid string cannot be masked, so it is dropped
        for secret in quoted:
            text = text.replace(secret, "***")
        return jsonrpc.encode(text)

    return _STRING.sub(masked, data)
