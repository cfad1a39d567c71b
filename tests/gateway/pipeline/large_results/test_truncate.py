import json

import jsonschema_rs
import pytest

from adapters.protocol import jsonrpc
from adapters.turns import at_once
from gateway.pipeline.large_results.truncate import cut
from tests.gateway.pipeline.large_results.test_truncate_json import closed

BUDGET = 2_000


def cut_down(texts, structured, schema):
    content = [{"type": "text", "text": text} for text in texts]
    result = jsonrpc.as_result({"content": content, "structuredContent": structured})
    parts, first = at_once(cut(result, schema, "a", BUDGET))
    return "".join(parts), json.loads(jsonrpc.encode(first))


@pytest.mark.parametrize("schema", [None, {"type": "object"}, closed(job={"type": "string"})])
def test_small_structured_content_beside_a_long_text_stays_as_it_is(schema):
    _, first = cut_down(["log " * 2_000], {"job": "j-42"}, schema)
    assert (first["structuredContent"], len(first["content"])) == ({"job": "j-42"}, 2)


def test_formats_still_hold_since_the_typescript_sdk_checks_them():
    row = closed(url={"format": "uri"}, at={"format": "date-time"}, title={"type": "string"})
    schema = closed(rows={"items": row})
    rows = [{"url": "https://example.com/issues/1", "at": "2026-01-01T00:00:00Z", "title": "A bug"}] * 99
    smaller = cut_down([], {"rows": rows}, schema)[1]["structuredContent"]
    assert jsonschema_rs.is_valid(schema, smaller, validate_formats=True)
    assert "read_result" in smaller["rows"][0]["title"]

    careless = {"rows": [{**each, "at": "today"} for each in rows]}
    assert len(cut_down([], careless, schema)[1]["structuredContent"]["rows"]) < len(rows)


@pytest.mark.parametrize("item", ["a line", {"id": 1}])
def test_a_list_that_the_sdk_sends_as_a_block_for_each_item_is_kept_once(item):
    texts = [item if isinstance(item, str) else json.dumps(item, indent=2)] * 500
    assert cut_down(texts, {"result": [item] * 500}, None)[0] == "\n".join(texts)
