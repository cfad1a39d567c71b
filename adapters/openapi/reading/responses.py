"""Reads what an operation answers with: the media types to ask for, and an outline of its JSON."""

from contextlib import suppress
from itertools import count, islice

from adapters.openapi.operations import essence, is_json
from adapters.openapi.reading.document import Document, Unservable, flag_at, list_at
from adapters.protocol.jsonrpc import JsonObject, object_at

_MOST_LEVELS, _MOST_NODES = 4, 80
_MOST_FIELDS = 31  # search shows 30, and that there are more
_MOST_ALTERNATIVES, _MOST_HOPS = 4, 3


class _TooLarge(Exception):
    pass


def successful_content(document: Document, operation: JsonObject) -> JsonObject:
    """The media type objects of an operation's successes, by media type. The lowest status wins."""
    responses, content = object_at(operation, "responses"), dict[str, object]()
    for status in sorted(status for status in responses if status.startswith("2")) or ["default"]:
        with suppress(Unservable):
            for name, media in object_at(document.resolved(responses.get(status)), "content").items():
                if "/" in name and name.isascii() and name.isprintable():
                    content.setdefault(name, media)
    return content


def json_type_in(content: JsonObject) -> str | None:
    """The media type that is most plainly JSON, if any is."""
    names = [name for name in content if is_json(name)]
    return min(names, key=lambda name: (essence(name) != "application/json", "*" in name), default=None)


def accept_for(content: JsonObject) -> str:
    """JSON alone if it is on offer, since many servers answer with the first type that they know."""
    return (json_type_in(content) or ", ".join(content) or "*/*").replace("*+json", "json")


def outline(document: Document, content: JsonObject) -> JsonObject | None:
    """A schema of the JSON with only names and types, to as many levels as keep it small."""
    schema = object_at(content.get(json_type_in(content) or "*/*")).get("schema")
    found = None
    with suppress(_TooLarge):
        for levels in range(1, _MOST_LEVELS + 1):
            most = _MOST_NODES if found else 10 * _MOST_NODES
            if (deeper := _Outliner(document, most).of(schema, levels)) == found:
                break
            found = deeper
    return found or None


class _Outliner:
    def __init__(self, document: Document, most_nodes: int) -> None:
        self._document, self._most_nodes, self._nodes = document, most_nodes, count()

    def of(self, schema: object, levels: int, hops: int = _MOST_HOPS) -> JsonObject:
        """`levels` of objects get their fields, and `hops` bounds the arrays and choices between two."""
        if next(self._nodes) > self._most_nodes:
            raise _TooLarge
        try:
            parts = list(self._document.parts(schema, "allOf"))
        except Unservable:
            return {}
        own = {key: value for part in reversed(parts) for key, value in part.items()}
        fields = {name: value for part in parts for name, value in object_at(part, "properties").items()}
        null = ["null"] if flag_at(own, "nullable") else []
        if hops and not fields and (choices := list_at(own, "oneOf") or list_at(own, "anyOf")):
            each = [self.of(choice, levels, hops - 1) for choice in choices[:_MOST_ALTERNATIVES]]
            return {"anyOf": [*each, *({"type": name} for name in null)]}
        declared = list_at(own, "type") or [own.get("type") or ("object" if fields else None)]
        if not (types := [name[:10] for name in declared[:7] if isinstance(name, str)]):
            return {}
        outlined: JsonObject = {"type": [*types, *null] if types[1:] or null else types[0]}
        if "array" in types and hops:
            outlined["items"] = self.of(own.get("items"), levels, hops - 1)
        if levels and fields:
            sent = ((k, v) for k, v in fields.items() if not flag_at(object_at(v), "writeOnly"))
            outlined["properties"] = {k[:60]: self.of(v, levels - 1) for k, v in islice(sent, _MOST_FIELDS)}
        elif levels and (values := object_at(own, "additionalProperties")):
            outlined["additionalProperties"] = self.of(values, levels - 1)
        return outlined
