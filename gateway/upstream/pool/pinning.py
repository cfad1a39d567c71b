"""Keeps the connections to a stored server on addresses that pass the outbound guard."""

from contextlib import suppress

import aiohttp

from adapters.protocol.errors import NotDelivered
from gateway.infra.web.safe_fetch import FetchRefused, Outbound


async def to_checked_address(
    outbound: Outbound, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """An aiohttp middleware, so it sees redirects too. A proxy is given the address, and not the name."""
    url = request.url
    try:
        *others, last = await outbound.server_addresses(str(url))
    except FetchRefused as refusal:
        raise NotDelivered(f"its URL is not allowed: {refusal}") from None
    # The Host header, the cookies and the base of a redirect stay those of the name.
    request.server_hostname = (url.raw_host or "").rstrip(".")
    try:
        for address in others:
            with suppress(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
                request.url = url.with_host(address)
                return await send(request)
        request.url = url.with_host(last)
        return await send(request)
    finally:
        request.url = url
