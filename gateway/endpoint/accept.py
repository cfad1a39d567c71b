"""Reads the `Accept` header: whether a response may be JSON, a stream of events, or either."""

import re
from functools import lru_cache
from typing import NamedTuple

_REFUSED = re.compile(r"(?:^|;)\s*q=0(?:\.0*)?\s*(?:;|$)")


class Accepted(NamedTuple):
    json: bool
    events: bool


EITHER = Accepted(json=True, events=True)


@lru_cache(maxsize=16)
def accepted(header: str) -> Accepted:
    """Return the forms that a client takes. One that names neither gets JSON."""
    ranges = (part.partition(";") for part in (header or "*/*").lower().split(","))
    wanted = {media.strip(): not _REFUSED.search(parameters) for media, _, parameters in ranges}

    def takes(kind: str, subtype: str) -> bool:
        return next((wanted[r] for r in (f"{kind}/{subtype}", f"{kind}/*", "*/*") if r in wanted), False)

    events = takes("text", "event-stream")
    return Accepted(takes("application", "json") or not events, events)
