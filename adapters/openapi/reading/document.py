"""A parsed document, and the references within it. No other document is ever opened."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from adapters.protocol.jsonrpc import JsonObject, object_at

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")

_MOST_HOPS = 50
_MOST_PARTS = 200


class BadDocument(Exception):
    """The whole document cannot be used. The text is a clause that follows "its document"."""


class Unservable(Exception):
    """One operation cannot be served. The text says why."""


class Document:
    def __init__(self, root: JsonObject) -> None:
        self.root = root

    def target(self, reference: str) -> Any:
        """What a `$ref` points at. Raises `Unservable`."""
        if not reference.startswith("#"):
            raise Unservable("it refers to another document, which is never fetched; bundle them into one")
        first, *steps = unquote(reference).split("/")
        value: Any = self.root if first == "#" and steps else self._anchored(first[1:])
        for step in steps:
            if isinstance(value, list) and step.isdecimal() and len(step) < 10 and int(step) < len(value):
                value = value[int(step)]
            else:
                value = object_at(value).get(step.replace("~1", "/").replace("~0", "~"))
        if value is None:
            raise Unservable(f"it refers to {reference!r:.120}, which the document does not have")
        return value

    def _anchored(self, name: str) -> JsonObject | None:
        if len(named := self._anchors.get(name, [])) > 1:
            raise Unservable(f"it refers to the anchor {name!r:.60}, which several schemas have")
        return named[0] if named else None

    @cached_property
    def _anchors(self) -> dict[str, list[JsonObject]]:
        """The schemas that have named themselves with OpenAPI 3.1's `$anchor`, by that name."""
        found: dict[str, list[JsonObject]] = {}
        waiting: list[Any] = [self.root]
        while waiting:
            if isinstance(value := waiting.pop(), dict):
                if name := text_at(value, "$anchor") or text_at(value, "$dynamicAnchor"):
                    named = found.setdefault(name, [value])
                    if named[0] != value:  # a YAML alias repeats the same schema
                        named[1:] = [value]
                waiting += value.values()
            elif isinstance(value, list):
                waiting += value
        return found

    def resolved(self, value: object) -> JsonObject:
        """The object that `value` is or refers to. Keys beside a `$ref` win. Raises `Unservable`."""
        found = object_at(value)
        for _ in range(_MOST_HOPS):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            found = {**object_at(self.target(reference)), **{k: v for k, v in found.items() if k != "$ref"}}
        raise Unservable("its references lead in a circle")

    def parts(self, schema: object, *combinators: str) -> Iterator[JsonObject]:
        """A schema, and those that it refers to or combines by these keywords. Raises `Unservable`."""
        waiting, seen = [schema], set[int]()
        for part in waiting:
            if isinstance(part, dict) and id(part) not in seen and len(seen) < _MOST_PARTS:
                seen.add(id(part))
                yield part
                if isinstance(reference := part.get("$ref"), str):
                    waiting.append(self.target(reference))
                waiting += (each for key in combinators for each in list_at(part, key))


class Names(set[str]):
    """The names that are taken."""

    def __init__(self) -> None:
        super().__init__()
        self._repeats = Counter[str]()

    def unique(self, wanted: str) -> str:
        """Take this name, with a number if need be."""
        name = wanted
        while name in self:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted] + 1}"
        self.add(name)
        return name


def list_at(holder: JsonObject, key: str) -> list[Any]:
    return value if isinstance(value := holder.get(key), list) else []


def text_at(holder: JsonObject, key: str) -> str:
    return value.strip() if isinstance(value := holder.get(key), str) else ""


def flag_at(holder: JsonObject, key: str, *, default: bool = False) -> bool:
    """A flag, which people also write in quotes or as YAML 1.1's `yes`."""
    value = holder.get(key)
    if isinstance(value, str):
        return value.lower() in ("true", "yes", "on")
    return default if value is None else value is True
