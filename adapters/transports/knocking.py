"""Tells whether anything listens at an address, without sending it a request."""

import asyncio

from yarl import URL

from adapters.protocol.errors import NotDelivered
from adapters.transports.http_base import proxy_for


async def knock(url: str, seconds: float) -> None:
    """Open a socket to the URL's host, or to its proxy, and close it. Raises `NotDelivered`."""
    hop = URL(proxy_for(url) or url)
    try:
        async with asyncio.timeout(seconds):
            _, writer = await asyncio.open_connection(hop.raw_host, hop.port)
    except OSError:
        raise NotDelivered(f"{hop.host}:{hop.port} cannot be reached", "unreachable") from None
    writer.close()
