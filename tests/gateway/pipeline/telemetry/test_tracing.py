"""Tracing, with the real exporter and a collector on loopback."""

import json

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.upstreams import child

TRACE, CLIENTS_SPAN = "1" * 32, "2" * 16
TRACEPARENT = f"00-{TRACE}-{CLIENTS_SPAN}-01"


@pytest.fixture
async def collector(upstream, monkeypatch):
    server = await upstream()
    server.spans = []

    async def collect(request):
        body = await request.read()
        export = ExportTraceServiceRequest.FromString(body)
        server.spans += (s for r in export.resource_spans for scope in r.scope_spans for s in scope.spans)
        return web.Response()

    server.intercept, server.environ = (
        collect,
        {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.port}"},
    )
    monkeypatch.setenv(*next(iter(server.environ.items())))
    return server


async def meta_upstream(client, meta, headers=None):
    call = {
        "name": "call_tool",
        "arguments": {"name": "s__echo", "arguments": {"q": "private"}},
        "_meta": meta,
    }
    result = await client.result("tools/call", call, headers=headers)
    return json.loads(result["content"][0]["text"])["params"].get("_meta", {})


async def test_the_clients_trace_goes_on_through_our_span(gateway, collector):
    gw = await gateway({"s": child()}, environ=collector.environ)
    modern, legacy = [await gw.client(era) for era in ("modern", "legacy")]
    sent = [
        await meta_upstream(modern, {"traceparent": TRACEPARENT, "tracestate": "a=b"}),
        await meta_upstream(legacy, {}, {"traceparent": TRACEPARENT}),
    ]
    await meta_upstream(modern, {"traceparent": "nonsense"})
    await modern.failure("s__exit")
    await gw.stop()

    *continued, fresh, failed = collector.spans
    for span, meta in zip(continued, sent, strict=True):
        assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == (
            "tools/call echo",
            TRACE,
            CLIENTS_SPAN,
        )
        assert meta["traceparent"].startswith(f"00-{TRACE}-{span.span_id.hex()}-")
    assert (sent[0]["tracestate"], fresh.parent_span_id, failed.status.code) == ("a=b", b"", 2)
    assert "private" not in str(collector.spans)


async def test_a_failed_calls_span_has_the_type_of_its_error(gateway, collector):
    gw = await gateway({"s": child()}, environ=collector.environ)
    client = await gw.client("modern", "/mcp/full")
    await client.value("s__echo")
    await client.error("prompts/get", {"name": "s__missing"})
    await client.failure("s__exit")
    await gw.stop()

    spans = [{a.key: a.value.string_value for a in span.attributes} for span in collector.spans]
    assert [(span.get("error.type"), span.get("rpc.response.status_code")) for span in spans] == [
        (None, None),
        ("-32602", "-32602"),
        ("tool_error", None),
    ]
    assert spans[0]["gen_ai.operation.name"] == "execute_tool"


async def test_a_scripts_calls_are_children_of_its_span(gateway, collector):
    gw = await gateway({"s": child()}, environ=collector.environ)
    code = '[(await call("s__echo"))["params"]["_meta"]["traceparent"] for _ in "ab"]'
    sent = await (await gw.client()).value("run_script", code=code)
    await gw.stop()

    *inner, script = collector.spans
    assert script.name == "tools/call run_script"
    assert [span.parent_span_id for span in inner] == [script.span_id] * 2
    assert [each.split("-")[2] for each in sent] == [span.span_id.hex() for span in inner]


async def test_without_an_exporter_the_trace_passes_as_it_came(gateway):
    client = await (await gateway({"s": child()})).client("legacy")
    assert await meta_upstream(client, {"traceparent": TRACEPARENT}) == {"traceparent": TRACEPARENT}
