"""Blanks out the credentials that a server quotes, which would reach the client and the audit trail."""

import re
from collections.abc import Iterable

from adapters.protocol import jsonrpc

SHORTEST = 8
"""The length from which a credential is masked. Anything shorter turns up in honest messages."""
SHORTEST_IN_DEFINITIONS = 20
"""The same for definitions, where only what cannot be there by chance is worth a broken schema."""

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
            return b""  # the message stays as broken as it was
        for secret in quoted:
            text = text.replace(secret, "***")
        return jsonrpc.encode(text)

    return _STRING.sub(masked, data)
