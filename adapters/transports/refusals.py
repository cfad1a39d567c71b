"""Reads an HTTP response that carries no MCP answer, and makes the error for it."""

import asyncio
import html
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

import aiohttp
from mcp_types.jsonrpc import (
    HEADER_MISMATCH,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
)
from yarl import URL

from adapters.protocol import jsonrpc
from adapters.protocol.errors import HttpRefusal, NotRun, RpcError, UpstreamError
from adapters.protocol.masking import SHORTEST
from adapters.protocol.mcp import LEGACY_URL_ELICITATION_REQUIRED, SESSION_HEADER

Masker = Callable[[bytes], bytes]

_MAX_BODY_BYTES = 1 << 20
_BODY_SECONDS = 2.0
_TITLE = re.compile(r"<title>([^<]*)</title>", re.IGNORECASE)
_REASON_KEYS = ("error", "title", "message", "error_description", "detail")
_ABOUT_CREDENTIALS = re.compile(r"token|authori[sz]|authenticat|credential|api.?key", re.IGNORECASE)
_ACTED_ON_BY_CLIENTS = (
    HEADER_MISMATCH,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    LEGACY_URL_ELICITATION_REQUIRED,
)


async def read_failure(
    response: aiohttp.ClientResponse, masked: Masker, request_id: int | None = None
) -> RpcError | UpstreamError:
    """The error for a response with a failing status."""
    body = await read_body(response)
    refusal = refusal_of(response, body, masked)
    error: RpcError | UpstreamError | None = _answer_in(masked(body), response.status, request_id)
    if error is None and any(each.status == HTTPStatus.SEE_OTHER for each in response.history):
        return UpstreamError(f"it pointed to a result that cannot be fetched (HTTP {response.status})")
    error = error or error_for(refusal)
    error.refusal = refusal
    return error


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """Read as much as comes soon. The status stands even if the body is endless or breaks off."""
    body = bytearray()
    async with response:
        with suppress(TimeoutError, aiohttp.ClientError, OSError):
            async with asyncio.timeout(_BODY_SECONDS):
                while len(body) < _MAX_BODY_BYTES and (chunk := await response.content.readany()):
                    body += chunk
    return bytes(body)


def refusal_of(response: aiohttp.ClientResponse, body: bytes, masked: Masker) -> HttpRefusal:
    reason = jsonrpc.decode(masked(jsonrpc.encode(reason_in(body))))
    for secret in _private_parts(response.url, response.request_info.headers):
        reason = reason.replace(secret, "***")
    wait = seconds_to_wait(response.headers.get("retry-after", ""), time.time())
    return HttpRefusal(
        response.status,
        " ".join(reason.split()),
        wait,
        has_challenge="www-authenticate" in response.headers,
        in_session=SESSION_HEADER in response.request_info.headers,
    )


def _private_parts(url: URL, headers: Mapping[str, str]) -> list[str]:
    """What an error page may quote of the request, longest first. A path or a query can hold a key."""
    parts = {url.raw_path_qs, url.raw_path, url.path, *url.query.values(), headers.get(SESSION_HEADER, "")}
    return sorted((part for part in parts if len(part) >= SHORTEST), key=len, reverse=True)


def reason_in(body: bytes) -> str:
    """The words of an error body: the messages of JSON, the title of a page, or else all of it."""
    text = body.decode("utf-8-sig", "replace").strip()
    if text.startswith("<"):
        return html.unescape(title[1]) if (title := _TITLE.search(text)) else ""
    try:
        value = jsonrpc.decode(jsonrpc.mend(body))
        fields = jsonrpc.object_at(value, "error") or jsonrpc.object_at(value)
        parts = [fields[key] for key in _REASON_KEYS if fields.get(key) not in (None, True, False, "")]
        texts = [
            part if isinstance(part, str) else jsonrpc.encode(part).decode() for part in parts or [value]
        ]
    except jsonrpc.MALFORMED:
        return text
    return ": ".join(dict.fromkeys(texts)) if value else ""


def seconds_to_wait(retry_after: str, now: float) -> float | None:
    """Read a Retry-After header, which holds seconds or a date."""
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(mktime_tz(date) - now, 0) if (date := parsedate_tz(retry_after)) else None
    return None


def _answer_in(body: bytes, status: int, request_id: int | None) -> RpcError | None:
    """The JSON-RPC error in a body, if it answers the request. One without its id only turns it away."""
    for reply in jsonrpc.read_messages(body):
        with suppress(*jsonrpc.MALFORMED):
            if reply.error and (fields := jsonrpc.decode(reply.error)) is not None:
                error = RpcError.from_json(fields)
                is_ours = request_id is not None and jsonrpc.as_number(reply.id) == request_id
                if error.code in _ACTED_ON_BY_CLIENTS or status == 500 or (is_ours and status in (400, 404)):
                    return error
    return None


def error_for(refusal: HttpRefusal) -> UpstreamError:
    error = _error_by_status(refusal)
    error.refusal = refusal
    return error


def _error_by_status(refusal: HttpRefusal) -> UpstreamError:
    status, answered = refusal.status, refusal.explain(f"it answered HTTP {refusal.status}")
    if status == HTTPStatus.UNAUTHORIZED or (status == HTTPStatus.FORBIDDEN and not refusal.reason):
        text = f"it refused the gateway's credentials (HTTP {status}); check its url and headers"
        return NotRun(refusal.explain(text), "credentials_refused")
    if status == HTTPStatus.FORBIDDEN or (status == 400 and _ABOUT_CREDENTIALS.search(refusal.reason)):
        return NotRun(answered, "credentials_refused")
    if status == HTTPStatus.LOOP_DETECTED:
        return NotRun("its url leads back to this gateway, which cannot be its own upstream")
    if status in (400, 404, 405, 406, 415, 426):
        return NotRun(answered, "wrong_transport")
    if 400 <= status < 500:
        return NotRun(answered)
    # A proxy also says 503 when the server has died in mid-request, but then it names no wait.
    if status == HTTPStatus.NOT_IMPLEMENTED or (status == 503 and refusal.retry_after is not None):
        return NotRun(answered, "server_error")
    return UpstreamError(answered, "server_error" if status >= 500 else "bad_answer")
