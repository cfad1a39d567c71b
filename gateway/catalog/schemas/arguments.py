"""Reads arguments as models really send them. Accepts what has one meaning, and refuses the rest."""

from typing import TypeGuard

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.shallow import MAX_MEMBERS
from adapters.turns import SMALL_BYTES, in_turns, turn
from gateway.catalog.schemas.coercion import coerce, parse, parse_in_steps
from gateway.catalog.schemas.loosening import loosened
from gateway.catalog.schemas.reading import TooIntricate
from gateway.catalog.schemas.validation import Validator, compile_schema

MAX_CHECKED_BYTES = 128 << 10
"""Checking, coercing and explaining block the event loop, so larger arguments are left to the server."""

_GEMINI_FLAG = "wait_for_previous"  # Gemini CLI adds it to every tool and sends it along


class BadArguments(Exception):
    """A call's arguments are invalid. The message tells the model what to change."""


def as_object(arguments: object) -> JsonObject:
    """Return the arguments as an object. A string is parsed as JSON, and None means no arguments."""
    if isinstance(arguments, str):
        arguments = parse(arguments) if arguments.strip() else {}
        if not isinstance(arguments, dict):
            raise BadArguments('"arguments" is a string that does not hold a JSON object')
    if arguments is None or isinstance(arguments, dict):
        return arguments or {}
    if isinstance(arguments, Raw) and jsonrpc.starts_with(arguments, b"{"):
        raise BadArguments(f'"arguments" may have {MAX_MEMBERS:,} members, and has more')
    raise BadArguments('"arguments" must be an object')


def is_long_text(arguments: object) -> TypeGuard[str]:
    return isinstance(arguments, str) and len(arguments) > SMALL_BYTES


async def from_long_text(arguments: str) -> object:
    """Parse arguments that were sent as a long string. If it holds no object, `as_object` will say so."""
    value = await in_turns(parse_in_steps(arguments))
    await turn(len(arguments))
    return value if isinstance(value, dict | Raw) else arguments


def unwrap(envelope: JsonObject) -> JsonObject:
    """Return the inner arguments of a `call_tool`: under `arguments`, flattened beside `name`, or both."""
    nested = as_object(envelope.get("arguments"))
    flattened = {key: value for key, value in envelope.items() if key not in ("name", "arguments")}
    if _GEMINI_FLAG in nested:
        flattened.pop(_GEMINI_FLAG, None)
    for key in flattened.keys() & nested.keys():
        if jsonrpc.encode_sorted(flattened[key]) != jsonrpc.encode_sorted(nested[key]):
            raise BadArguments(
                f'{key!r:.80} is given twice with different values, inside "arguments" and beside it'
            )
    return {**nested, **flattened}


def validator_for_upstream(schema: JsonObject) -> Validator | None:
    """Compile the check of an upstream tool's arguments. Return None if its schema is invalid or huge."""
    try:
        return compile_schema(loosened(schema))
    except TooIntricate:
        return None


def validate_and_coerce(
    arguments: JsonObject, schema: JsonObject, validator: Validator | None, *, for_upstream: bool = False
) -> JsonObject:
    """Return arguments that fit the schema, or raise `BadArguments`. "5" becomes 5 where a number is wanted.

    An upstream is left to judge if its schema gave no validator, or the check would take long.
    """
    if _GEMINI_FLAG in arguments and _GEMINI_FLAG not in object_at(schema, "properties"):
        arguments = {key: value for key, value in arguments.items() if key != _GEMINI_FLAG}
    if validator is None:
        return arguments
    if len(text := jsonrpc.encode(arguments)) > MAX_CHECKED_BYTES:
        # The gateway's own tools take a few texts, which are quick to check however long they are.
        is_flat = len(arguments) < 100 and not any(isinstance(v, Raw | dict) for v in arguments.values())
        if for_upstream or (is_flat and validator.is_valid(text)):
            return arguments
        raise BadArguments("they do not fit the schema")
    if (for_upstream and not validator.can_judge(text)) or validator.is_valid(text):
        return arguments
    try:
        coerced: JsonObject = coerce(jsonrpc.decode_strictly(text), schema)
    except TooIntricate:
        if for_upstream:
            return arguments
        raise BadArguments("they do not fit the schema") from None
    text = jsonrpc.encode(coerced)
    if (for_upstream and not validator.can_judge(text)) or validator.is_valid(text):
        return coerced
    raise BadArguments("; ".join(validator.problems_in(text)) or "they do not fit the schema")
