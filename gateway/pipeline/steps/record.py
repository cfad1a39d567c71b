"""The steps that observe a call: its trace span and its audit record."""

import asyncio
import time

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import Result
from gateway.access.audit import Recorder
from gateway.access.audit.records import payload
from gateway.config.current import CurrentConfig
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.results import outcome_of
from gateway.pipeline.telemetry.tracing import Tracing


async def trace(tracing: Tracing, call: ToolCall, call_next: Next) -> Result:
    span, code = tracing.begin(call.request.method, call.request.params), None
    try:
        return await call_next(call)
    except CallError as error:
        code = error.code or (None if call.request.method == "tools/call" else INTERNAL_ERROR)
        raise
    except Exception as error:
        code = error.code if isinstance(error, RpcError) else INTERNAL_ERROR
        raise
    finally:
        tracing.end(span, call.record, code)


async def record(current: CurrentConfig, recorder: Recorder, call: ToolCall, call_next: Next) -> Result:
    """Complete the call's audit record and hand it over, however the call ends."""
    entry, started = call.record, time.monotonic()
    try:
        result = await call_next(call)
        entry.outcome = outcome_of(result)
        if call.on_update is None:  # a subscription has no result
            entry.result_bytes = sum(map(len, result.values()))
            if current.config.audit.store_results and entry.outcome != "input_required":
                entry.result = payload(result)
        return result
    except CallError as error:
        entry.outcome = error.outcome
        entry.detail = entry.detail or error.reason
        raise
    except RpcError as error:
        entry.note(f"JSON-RPC error {error.code}")
        raise
    except asyncio.CancelledError:
        entry.outcome = "cancelled"
        raise
    finally:
        entry.milliseconds = (time.monotonic() - started) * 1000
        if current.config.audit.store_arguments and "arguments" in call.request.params:
            entry.arguments = payload(call.request.params["arguments"])
        recorder(entry)
