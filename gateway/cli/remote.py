"""Requests to a running gateway, through its JSON API or as an MCP client."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.output import BAD_USAGE, fail

if TYPE_CHECKING:
    import httpx2

DEFAULT_PORT = 8765
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

Url = Annotated[
    str, typer.Option("--url", envvar="TOOLBOOTH_URL", metavar="URL", help="The gateway's address.")
]
Key = Annotated[
    str | None,
    typer.Option(
        "--key", envvar="TOOLBOOTH_KEY", metavar="KEY", help="Your personal key, if it has sign-in."
    ),
]


_NO_SCRIPTS = 'This gateway runs no scripts. See its "scripts" and "toolSearch", and `toolbooth check` there.'
_SWITCHED_OFF = {
    "search_tools": 'This gateway has no search: its "toolSearch" is not enabled.',
    "run_script": _NO_SCRIPTS,
    "run_read_script": _NO_SCRIPTS,
}
_ANSWER_SECONDS = 60
_ROUTE = re.compile(r"/mcp(/servers/[^/]+|(/sets/[^/]+)?(/full|/names)?)$")


def base_and_headers(url: str, key: str | None) -> tuple[str, dict[str, str]]:
    """Return the base URL and the auth header. `url` may be an MCP route's, which people have at hand."""
    from gateway.config import values

    try:
        base = _ROUTE.sub("", values.public_url(values.secure_url(url) if key else url))
    except ValueError as error:
        fail(f"--url {error}", BAD_USAGE)
    if key and not (key.strip().isascii() and key.strip().isprintable()):
        fail("--key is not a key. Paste it again.", BAD_USAGE)
    return base, {"authorization": f"Bearer {key.strip()}"} if key else {}


def ask(method: str, path: str, url: str, key: str | None) -> dict[str, Any]:
    """Make one request to the gateway's JSON API. Exits if it fails."""
    import asyncio

    import httpx2

    base, headers = base_and_headers(url, key)

    async def request() -> httpx2.Response:
        async with http_client(base, headers, _ANSWER_SECONDS) as http:
            return await http.request(method, f"{base}/api{path}")

    try:
        response = asyncio.run(request())
        answer = response.json()
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            fail(f"The TLS certificate of {base} is not trusted. Name its authority's file in SSL_CERT_FILE.")
        fail(
            f"No gateway answers at {base}. Start one with `toolbooth serve`, or give its address with --url."
        )
    except ValueError:
        answer = None
    if not isinstance(answer, dict) or not (response.is_success or "error" in answer):
        fail(f"What answers at {base} is not Toolbooth (HTTP {response.status_code}). Check --url.")
    if response.status_code == 401:
        fail("The gateway needs a valid personal key. Give yours with --key or TOOLBOOTH_KEY.")
    if not response.is_success:
        fail("".join(filter(str.isprintable, str(answer["error"]))))
    return answer


def call_tool(
    name: str, arguments: dict[str, Any], url: str, key: str | None, meta: Any = None
) -> dict[str, Any]:
    """Call a tool as an MCP client would, and return its result. Exits if there is none."""
    import asyncio

    import httpx2
    from mcp import Client, MCPError
    from mcp.client.streamable_http import streamable_http_client
    from mcp.types import INVALID_PARAMS, Implementation

    from gateway import __version__

    # This reports a wrong address or key clearly, which the SDK's errors do not.
    ask("GET", "/status", url, key)
    base, headers = base_and_headers(url, key)

    async def call() -> dict[str, Any]:
        us = Implementation(name="toolbooth command line", version=__version__)
        # No time limit, since the gateway applies the server's own.
        async with http_client(base, headers, None) as http:
            transport = streamable_http_client(f"{base}/mcp", http_client=http, max_sse_event_size=None)
            async with Client(transport, client_info=us, validate_tool_results=False) as client:
                result = await client.call_tool(name, arguments, meta=meta)
        return result.model_dump(mode="json", by_alias=True, exclude_unset=True)

    try:
        return asyncio.run(call())
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            is_unknown = error.code == INVALID_PARAMS  # bad arguments come as a result
            fail(_SWITCHED_OFF.get(name, error) if is_unknown else error)
        if isinstance(error, httpx2.HTTPError):
            fail("The connection to the gateway broke before it answered. The call may have run.")
        if isinstance(error, ValueError):  # pydantic's text would quote the whole result
            fail("The arguments or the result are not valid in MCP. The call may have run.")
        raise


def http_client(base: str, headers: dict[str, str], seconds: float | None) -> "httpx2.AsyncClient":
    import ssl

    import httpx2

    from adapters.transports.http_base import BadProxy, proxy_for, trusted_authorities
    from gateway.infra.web.safe_fetch import transport_by

    try:
        proxy = proxy_for(base)
    except BadProxy as error:
        fail(f"{error}.", BAD_USAGE)
    uses_tls = proxy or base.startswith("https:")  # loading CA certificates is slower than a local call
    transport = transport_by(
        proxy, trusted_authorities() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    timeout = httpx2.Timeout(seconds, connect=10)
    return httpx2.AsyncClient(transport=transport, headers=headers, timeout=timeout, trust_env=False)
