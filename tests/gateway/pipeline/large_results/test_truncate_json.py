import json

import pytest

from adapters.turns import at_once
from gateway.catalog.schemas.validation import compile_schema
from gateway.pipeline.large_results.truncate_json import shrunk

NOTE, BUDGET = "[cut]", 400


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ({"result": "x" * 9000}, closed(result={"type": "string"})),
        ({"names": ["name"] * 900}, closed(names={"items": {"type": "string"}})),
        ({"numbers": list(range(900))}, {"type": "object"}),
        ({f"key {n}": n for n in range(900)}, {"type": "object"}),
        ({"pair": ["a" * 900, "b" * 900]}, closed(pair={"minItems": 2, "maxItems": 2})),
        (
            {"rows": [{"kind": "bug", "body": "文" * 900}] * 9},
            closed(rows={"items": closed(kind={"enum": ["bug"]}, body={})}),
        ),
        (["item"] * 900, {"type": "array"}),
    ],
    ids=lambda part: json.dumps(part)[:20],
)
def test_the_smaller_form_is_valid_fits_and_says_so(value, schema):
    validator = compile_schema(schema)
    smaller = at_once(shrunk(value, NOTE, BUDGET, validator.is_valid))
    assert validator.is_valid(smaller)
    assert (BUDGET / 2 < len(smaller) <= BUDGET, NOTE.encode() in smaller) == (True, True)


def test_nothing_is_cut_where_it_cannot_be_said():
    schema = closed(numbers={"items": {"type": "integer"}})
    assert (
        at_once(shrunk({"numbers": list(range(900))}, NOTE, BUDGET, compile_schema(schema).is_valid)) is None
    )
