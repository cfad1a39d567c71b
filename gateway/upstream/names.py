"""The names under which tools and prompts are exposed: `prefix__name`, safe for every client.

A prefix holds no `__` and does not end in `_`, so the first `__` of a name always ends it, and names
of different servers cannot clash. No name depends on the order of servers or of tools.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection

SEPARATOR = "__"
SAFE_NAME = re.compile(r"[A-Za-z0-9_-]+")

_HASH_LENGTH = 6
_LEAST_ROOM_FOR_A_TOOL = 16


def _safe(name: str) -> str:
    if SAFE_NAME.fullmatch(name):
        return name
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return "_".join(SAFE_NAME.findall(unaccented))


def _safe_prefix(name: str) -> str:
    return re.sub("__+", "_", _safe(name)).rstrip("_")


def _hashed(safe: str, original: str, room: int, attempt: int) -> str:
    digest = hashlib.sha256(f"{attempt}:{original}".encode()).hexdigest()[:_HASH_LENGTH]
    stem = safe[: room - _HASH_LENGTH - 1].rstrip("_-")
    return f"{stem}_{digest}" if stem else digest


def _assign(originals: Collection[str], room: int, make_safe: Callable[[str], str]) -> dict[str, str]:
    """Map names to safe ones. A valid name is kept; any other gets a hash if it is too long or clashes."""
    safe = {original: make_safe(original) for original in originals}
    claims = Counter(safe.values())
    assigned = {o: s for o, s in safe.items() if 0 < len(s) <= room and (s == o or claims[s] == 1)}
    taken = set(assigned.values())
    for original in sorted(safe.keys() - assigned.keys()):
        attempt = 0
        while (name := _hashed(safe[original], original, room, attempt)) in taken:
            attempt += 1
        assigned[original] = name
        taken.add(name)
    return assigned


def prefixes(servers: Collection[str], max_length: int) -> dict[str, str]:
    return _assign(servers, max_length - len(SEPARATOR) - _LEAST_ROOM_FOR_A_TOOL, _safe_prefix)


def exposed_names(prefix: str, originals: Collection[str], max_length: int) -> dict[str, str]:
    assigned = _assign(originals, max_length - len(prefix) - len(SEPARATOR), _safe)
    return {original: prefix + SEPARATOR + name for original, name in assigned.items()}
