"""Tries a remote server over a new connection, whether or not it is enabled."""

import asyncio
import time
from dataclasses import dataclass

from adapters.protocol.errors import FailureKind, RpcError, Unauthorized, UpstreamError
from gateway.access.audit import Outcome
from gateway.access.identity import User
from gateway.catalog.listing import LISTS, announces, fetch
from gateway.console.reports.formatting import counted, duration
from gateway.upstream.pool import Pool
from gateway.upstream.pool.stderr import scrub
from gateway.upstream.registry import ConnectionSpec

PATIENCE_SECONDS = 15.0

_FIXES: dict[FailureKind, str] = {
    "credentials_refused": "Enter a current token that has the permissions, or choose another sign-in.",
    "tls_certificate": "Check the host name. A company's own authority goes in the gateway's SSL_CERT_FILE.",
    "tls_handshake": "If the server has no TLS, write http:// in its URL.",
    "unreachable": "Check that it is running, and the host and port in its URL.",
    "wrong_transport": "The URL usually ends in /mcp, or in /sse for an older server.",
    "connection_broke": "If the server has TLS, write https:// in its URL.",
    "server_error": "The fault is on the server's side. Try again later.",
}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    text: str


async def try_server(pool: Pool, spec: ConnectionSpec, user: User) -> Verdict:
    """Connect as this user and list the tools."""
    started = time.monotonic()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), pool.trial(spec, user.id) as connection:
            has_tools = announces(connection, "tools")
            tools = (
                (await fetch(connection, LISTS["tools"][0], PATIENCE_SECONDS)).entries if has_tools else []
            )
            took = duration((time.monotonic() - started) * 1000)
            return Verdict("ok", f"It works: it listed {counted(len(tools), 'tool')} in {took}.")
    except Unauthorized:
        text = "It cannot be tested without an account that it accepts. Once it is enabled, connect yours."
        return Verdict("unconnected", text)
    except TimeoutError:
        return Verdict("unavailable", f"The test failed: it did not answer within {PATIENCE_SECONDS:g} s.")
    except (RpcError, UpstreamError) as error:
        fix = _FIXES.get(error.kind, "") if isinstance(error, UpstreamError) else ""
        cause = scrub(str(error), spec.secrets)[:500].rstrip(".")
        return Verdict("unavailable", f"The test failed: {cause}. {fix}".rstrip())
