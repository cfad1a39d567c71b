"""Tells whether the values in a path have made it the path of another operation.

`/items/{id}` with "all" can be `/items/all`. And many servers decode `%2F` before they choose a route, so
with "1/owner" it is `/items/{id}/owner` to them. Either would get around the rules for that other tool.
"""

import glob
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import unquote

VARIABLE = re.compile(r"\{([^{}/]+)\}")

_ANY = "?*"


class _Route(NamedTuple):
    template: str
    patterns: list[str]
    """A glob for each segment."""
    rank: list[int]
    """Of two templates that match, a server takes the one that has more fixed text sooner."""

    @classmethod
    def of(cls, template: str) -> "_Route":
        fixed = (glob.escape(unquote(text)) for text in VARIABLE.split(template)[::2])
        rank = [len(VARIABLE.sub("", segment)) for segment in _segments(template)]
        return cls(template, _segments(_ANY.join(fixed)), rank)

    def continues(self, own: "_Route", segments: list[str]) -> bool:
        """Whether it is `own` with the end of the path added, as `/files/{path}/history` is."""
        size = len(own.patterns)
        added = self.patterns[size:]
        has_text = any(pattern != _ANY for pattern in added)
        return has_text and self.patterns[:size] == own.patterns and _all_fit(segments[-len(added) :], added)

    def branches_off(self, own: "_Route", segments: list[str]) -> bool:
        """Whether a value has supplied its fixed text, and its last variable takes the rest."""
        if self.patterns[-1] != _ANY or not _all_fit(segments, self.patterns):
            return False
        pairs = zip_longest(self.patterns, own.patterns[: len(self.patterns)])
        return any(pattern not in (_ANY, ours) for pattern, ours in pairs)


class Routes:
    def __init__(self) -> None:
        self._routes = defaultdict[tuple[str, int], list[_Route]](list)  # by method and number of segments

    def add(self, method: str, template: str) -> None:
        route = _Route.of(template)
        self._routes[_as_routed(method), len(route.patterns)].append(route)

    def rival(self, method: str, template: str, path: str) -> str | None:
        """The template that a server may take `path` for, although it was made from `template`."""
        own, segments, method = _Route.of(template), _segments(unquote(path)), _as_routed(method)
        size = len(segments)
        for other in self._routes.get((method, size), ()):
            if _all_fit(segments, other.patterns) and (size != len(own.patterns) or other.rank > own.rank):
                return other.template
        if size <= len(own.patterns):
            return None
        # A variable can take many segments, and few documents say which ones do.
        for length in range(1, size):
            for other in self._routes.get((method, length), ()):
                if other.continues(own, segments) or other.branches_off(own, segments):
                    return other.template
        return None


def has_dot_segment(path: str) -> bool:
    """Escaping does not help: servers and proxies resolve `%2E%2E` and `..%2F` too, and Java's `..;`."""
    return any(segment.partition(";")[0] in (".", "..") for segment in _segments(unquote(path)))


def _as_routed(method: str) -> str:
    return "GET" if method == "HEAD" else method


def _segments(path: str) -> list[str]:
    """Many servers ignore case, and slashes that are doubled or at the end."""
    return [segment for segment in re.split(r"[/\\]", path.lower()) if segment]


def _all_fit(segments: list[str], patterns: list[str]) -> bool:
    return all(map(_fits, segments, patterns))


def _fits(segment: str, pattern: str) -> bool:
    if pattern in (_ANY, segment):
        return True
    return ("*" in pattern or "[" in pattern) and fnmatchcase(segment, pattern)
