"""One pool of sockets for all the connections to one URL.

With a pool each, a large team's sockets would be idle for too long to stay open, and nearly every call would
pay for a TCP and a TLS handshake. Whatever tells people apart (cookies, tokens, sessions) is in requests.
"""

import asyncio
import ssl
from collections import Counter
from collections.abc import Hashable

import aiohttp
from yarl import URL

from adapters.transports.sockets import ForgivingConnector

_pools: dict[Hashable, aiohttp.TCPConnector] = {}
_users: Counter[Hashable] = Counter()


class SocketLease:
    """One connection's use of the pool for its URL. The pool closes with its last lease."""

    def __init__(self, url: URL, keep_alive_seconds: float, tls: ssl.SSLContext | bool) -> None:
        self._key = key = (asyncio.get_running_loop(), url, keep_alive_seconds, tls)
        if key not in _pools:
            _pools[key] = ForgivingConnector(limit=0, keepalive_timeout=keep_alive_seconds, ssl=tls)
        _users[key] += 1
        self.connector = _pools[key]
        self._unfinished: set[aiohttp.ClientResponse] = set()

    def watch(self, response: aiohttp.ClientResponse) -> None:
        """Have the response's socket closed with the lease, if the response has not ended by then."""
        if socket := response.connection:
            self._unfinished.add(response)
            socket.add_callback(lambda: self._unfinished.discard(response))

    async def end(self) -> None:
        for response in list(self._unfinished):
            response.close()
        _users[self._key] -= 1
        if not _users[self._key]:
            del _users[self._key]
            await _pools.pop(self._key).close()
