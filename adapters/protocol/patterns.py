"""Which regular expressions the official clients can compile in a schema."""

import re

import jsonschema_rs

_ECMA_REGEX = jsonschema_rs.validator_for({"format": "regex"}, validate_formats=True)
# JavaScript's Unicode mode allows no other escapes, and `\-` only inside a class.
_ESCAPE = r"\\[\^$\\.*+?()\[\]{}|/0-9bBcdDfknpPrsStuvwWx]"
_STRICT_ESCAPES = re.compile(rf"(?:{_ESCAPE}|\[(?:{_ESCAPE}|\\-|[^\\\]])*+\]|[^\\\[])*+")


def is_portable(pattern: str) -> bool:
    return _ECMA_REGEX.is_valid(pattern) and _STRICT_ESCAPES.fullmatch(pattern) is not None
