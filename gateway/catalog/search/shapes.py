"""Says in one line what a tool returns, so that a model can write a script without trying the tool first.

A shape has field names and types only: `{total:int,items:[{id:int,title:str|null}]}`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from pydantic_core import from_json

from adapters.protocol.jsonrpc import JsonObject, object_at

MAX_LENGTH = 400
"""Deeper levels are left out once a line would be longer than this."""

_READ_BYTES = 256 << 10
_MOST_LEVELS, _MOST_FIELDS, _SAMPLES, _MOST_SCHEMA_NODES = 6, 30, 20, 2_000
_FIELD = re.compile(r"[A-Za-z_$@][A-Za-z_-]{0,39}(?:[0-9]{1,3}[A-Za-z_-]{0,20})?")
_OF_VALUE = {str: "str", int: "int", float: "float", bool: "bool", type(None): "null"}
_OF_TYPE = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "null"}
_UNKNOWN = re.compile(r"\bany\b(?!:)")


def is_vague(shape: str) -> bool:
    """Whether a shape leaves a part open, which a real result could fill in."""
    return _UNKNOWN.search(shape) is not None


def of_result(value: bytes) -> str:
    """Return the shape of what a script gets of a result. Of a large one, only the beginning is read."""
    try:
        decoded = from_json(value[:_READ_BYTES], allow_partial=len(value) > _READ_BYTES)
    except ValueError:
        return "str"
    return _deepest(lambda levels: _of_values([decoded], levels))


def of_schema(schema: JsonObject) -> str:
    return _deepest(lambda levels: _of_schema(schema, schema, levels, iter(range(_MOST_SCHEMA_NODES))))


def _deepest(write: Callable[[int], str]) -> str:
    """Add levels of objects for as long as the line stays short. The first is always there."""
    line = write(1)
    for levels in range(2, _MOST_LEVELS + 1):
        if (deeper := write(levels)) == line or len(deeper) > MAX_LENGTH:
            break
        line = deeper
    return line


def _either(shapes: Iterable[str]) -> str:
    return "|".join(sorted(set(shapes), key=lambda shape: (shape == "null", shape))) or "any"


def _record(fields: Iterable[str], count: int) -> str:
    shown = list(islice(fields, _MOST_FIELDS))
    return "{" + ",".join([*shown, *"…" * (count > len(shown))]) + "}"


def _of_values(values: list[Any], levels: int, lists: int = 3) -> str:
    shapes = [_OF_VALUE[type(value)] for value in values if type(value) in _OF_VALUE]
    if arrays := [value for value in values if isinstance(value, list)]:
        items = list(islice(chain.from_iterable(arrays), _SAMPLES))
        shapes.append(f"[{_of_values(items, levels, lists - 1) if lists else '…'}]")
    if objects := [value for value in values if isinstance(value, dict)]:
        shapes.append(_of_objects(objects, levels) if levels else "{…}")
    return _either(shapes)


def _of_objects(objects: list[JsonObject], levels: int) -> str:
    fields: dict[str, list[Any]] = {}
    for name, value in chain.from_iterable(islice(each.items(), 101) for each in objects):
        fields.setdefault(name, []).append(value)
    if _has_data_as_keys(fields):
        return f"{{str:{_of_values(list(islice(chain(*fields.values()), _SAMPLES)), levels - 1)}}}"
    names = filter(_FIELD.fullmatch, fields)
    return _record((f"{name}:{_of_values(fields[name], levels - 1)}" for name in names), len(fields))


def _has_data_as_keys(fields: dict[str, list[Any]]) -> bool:
    """Whether the keys look like values, such as addresses, ids or people's names, and must not be shown."""
    odd = sum(not _FIELD.fullmatch(name) for name in fields)
    with_digits = sum(any(map(str.isdigit, name)) for name in fields)
    if len(fields) > 100 or 2 * max(odd, with_digits) > len(fields):
        return True
    firsts = [values[0] for values in fields.values()]
    if not odd and len(fields) > 2 and all(isinstance(each, dict) for each in firsts):
        return all(each.keys() == firsts[0].keys() for each in firsts)
    # Values of several kinds make a record, even one with an odd name such as "@odata.count".
    kinds = {float if type(each) is int else type(each) for each in firsts if each is not None}
    return (odd > 0 or len(fields) > 15) and len(kinds) <= 1


def _of_schema(node: object, root: JsonObject, levels: int, allowance: Iterator[int], hops: int = 8) -> str:
    """`allowance` and `hops` bound the work on a schema whose references branch, or lead in a circle."""
    schema = object_at(node)
    if next(allowance, None) is None or not hops:
        return "…"

    def inner(child: object, levels: int = levels, hops: int = hops - 1) -> str:
        return _of_schema(child, root, levels, allowance, hops)

    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        return inner(object_at(root, *reference.split("/")[1:]))
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if isinstance(branches, list) and "properties" not in schema:
        return _either(map(inner, branches[:_MOST_FIELDS]))
    declared = schema.get("type") or ("object" if "properties" in schema else [])
    shapes = []
    for kind in map(str, declared[:7] if isinstance(declared, list) else [declared]):
        if kind == "array":
            shapes.append(f"[{inner(schema.get('items'))}]")
        elif kind != "object":
            shapes.append(_OF_TYPE.get(kind, "any"))
        elif not levels:
            shapes.append("{…}")
        elif properties := object_at(schema, "properties"):
            fields = (f"{name:.60}:{inner(each, levels - 1, 8)}" for name, each in properties.items())
            shapes.append(_record(fields, len(properties)))
        else:
            shapes.append(f"{{str:{inner(schema.get('additionalProperties'), levels - 1)}}}")
    return _either(shapes)
