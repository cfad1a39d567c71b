"""Traces each call with a span between the client's and the upstream's.

Without an exporter there is no span, and the client's `traceparent` goes on in `_meta` as it came.
"""

import logging
from collections.abc import Mapping

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway import IMPLEMENTATION
from gateway.access.audit import AuditRecord
from gateway.pipeline.telemetry.request_ids import current_request

logger = logging.getLogger(__name__)

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_PROPAGATOR = TraceContextTextMapPropagator()


class Tracing:
    """Creates one span per call. Uses a private TracerProvider, so libraries cannot export URLs or errors."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        name = environ.get("OTEL_SERVICE_NAME") or IMPLEMENTATION["name"]
        resource = Resource.create({"service.name": name})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer(IMPLEMENTATION["name"], IMPLEMENTATION["version"])

    def begin(self, method: str, params: JsonObject) -> trace.Span:
        """Start a call's span, and write it into `params` as the parent of the upstream's span."""
        meta, request = object_at(params, "_meta"), current_request.get()
        carried = {key: meta[key] for key in _PROPAGATOR.fields if isinstance(meta.get(key), str)}
        if not carried and request and request.traceparent:
            carried = {"traceparent": request.traceparent}
        span = self._tracer.start_span(method, _PROPAGATOR.extract(carried), trace.SpanKind.SERVER)
        params["_meta"] = meta = dict(meta)
        _PROPAGATOR.inject(meta, trace.set_span_in_context(span))
        return span

    def end(self, span: trace.Span, record: AuditRecord, code: int | None) -> None:
        """End a call's span. `code` is that of the JSON-RPC error, if the client gets one."""
        request, failure = current_request.get(), error_type(record, code)
        attributes = {
            "mcp.method.name": record.action,
            "gen_ai.operation.name": "execute_tool" if record.action == "tools/call" else None,
            "error.type": failure,
            "rpc.response.status_code": None if code is None else str(code),
            "gen_ai.tool.name": record.target if record.action == "tools/call" else None,
            "gen_ai.prompt.name": record.target if record.action == "prompts/get" else None,
            "toolbooth.server": record.server,
            "toolbooth.outcome": record.outcome,
            "toolbooth.request_id": request and request.id,
        }
        span.set_attributes({name: value for name, value in attributes.items() if value})
        span.update_name(f"{record.action} {record.target or ''}".rstrip())
        if failure:
            span.set_status(trace.StatusCode.ERROR)
        span.end()

    def close(self) -> None:
        """Send the remaining spans. Blocks."""
        self._provider.shutdown()


def error_type(record: AuditRecord, code: int | None) -> str | None:
    """The `error.type` that OpenTelemetry's conventions for MCP give a call, or None if it did not fail."""
    if record.outcome in ("ok", "input_required", "cancelled"):
        return None
    return "tool_error" if code is None else str(code)


def tracing_for(environ: Mapping[str, str]) -> Tracing | None:
    if not any(map(environ.get, _ENDPOINTS)) or environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    try:
        return Tracing(environ)
    except ImportError:
        logger.warning("An OTLP endpoint is set, but no spans are sent. Install toolbooth[otel].")
        return None
