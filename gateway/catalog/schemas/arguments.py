"""Reads arguments as models really send them. Accepts what has one meaning, and refuses the rest."""

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.schemas.coercion import coerce, parse
from gateway.catalog.schemas.loosening import loosened
from gateway.catalog.schemas.validation import Validator, compile_schema, problems_in

MAX_COERCED_BYTES = 128 << 10
"""Coercing and explaining take far longer than validating, and they block the event loop."""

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
    raise BadArguments('"arguments" must be an object')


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
    """Compile the check of an upstream tool's arguments. Return None if its schema is invalid."""
    return compile_schema(loosened(schema))


def validate_and_coerce(
    arguments: JsonObject, schema: JsonObject, validator: Validator | None, *, for_upstream: bool = False
) -> JsonObject:
    """Return arguments that fit the schema, or raise `BadArguments`. "5" becomes 5 where a number is wanted.

    An upstream is left to judge if its schema gave no validator, or the arguments are too large to coerce.
    """
    if _GEMINI_FLAG in arguments and _GEMINI_FLAG not in object_at(schema, "properties"):
        arguments = {key: value for key, value in arguments.items() if key != _GEMINI_FLAG}
    if validator is None or validator.is_valid(text := jsonrpc.encode(arguments)):
        return arguments
    if len(text) > MAX_COERCED_BYTES:
        if for_upstream:
            return arguments
        raise BadArguments("they do not fit the schema")
    coerced: JsonObject = coerce(arguments, schema)
    if not validator.is_valid(text := jsonrpc.encode(coerced)):
        raise BadArguments("; ".join(problems_in(text, loosened(schema))) or "they do not fit the schema")
    return coerced
