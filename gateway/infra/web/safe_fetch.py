"""Fetches untrusted URLs, guarding against server-side request forgery.

The name is resolved once, every address is checked, and the connection goes to a checked one. So
neither a private address nor DNS rebinding can reach the gateway's own network. A proxy is given the
checked address too. Only a name that the operator configured is left to the proxy to resolve.
"""

import asyncio
import ipaddress
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import httpx2

from adapters.transports.http_base import BadProxy, proxy_for, trusted_authorities
from gateway.config.values import is_loopback
from gateway.infra.web.urls import in_networks

Resolve = Callable[[str, int], Awaitable[Sequence[str]]]

MAX_BYTES = 1 << 20
TIMEOUT_SECONDS = 8.0  # hosted clients give up on us after 10
_RESOLVED_SECONDS = 10.0
_NO_PUBLIC_ADDRESS = "its host has no public address (see auth.privateNetworks)"

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Older Pythons count these as global.
_NOT_GLOBAL = ("192.0.0.0/24", "2001::/23", "2002::/16", "3fff::/20")


class FetchRefused(httpx2.TransportError):
    """A fetch was refused or failed. The message says why, and quotes nothing of the response."""


async def resolve_with_system(host: str, port: int) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(str(ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not in_networks(text, _NOT_GLOBAL)


def transport_by(proxy: str | None, tls: ssl.SSLContext) -> httpx2.AsyncHTTPTransport:
    way = httpx2.Proxy(proxy, ssl_context=tls if proxy.startswith("https:") else None) if proxy else None
    return httpx2.AsyncHTTPTransport(verify=tls, proxy=way)


@dataclass
class Outbound:
    private_networks: Callable[[], Collection[str]]
    """Returns the private networks that the operator allows besides public addresses."""
    resolve: Resolve = resolve_with_system
    _resolved: dict[str, tuple[float, Sequence[str]]] = field(default_factory=dict)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return trusted_authorities()

    def transport(
        self, *operators_urls: str, seconds: float | None = None, any_loopback_port: bool = False
    ) -> httpx2.AsyncBaseTransport:
        """Return a guarded transport. The origins of `operators_urls` are configured, and so exempt.

        With `any_loopback_port`, a loopback URL among them exempts every loopback port.
        """
        exempt = [httpx2.URL(url) for url in operators_urls]
        loopback = any_loopback_port and any(is_loopback(url.host) for url in exempt)
        return _GuardedTransport(self, exempt, loopback, seconds or TIMEOUT_SECONDS)

    def server_transport(self, seconds: float) -> httpx2.AsyncBaseTransport:
        """Return a transport that reaches only what `server_addresses` allows."""
        return _ServerTransport(self, [], False, seconds)

    async def server_addresses(self, url: str) -> Sequence[str]:
        """The checked addresses for a URL from the console. Raises `FetchRefused`.

        Servers on a company's own network often have no TLS, so the private networks need none.
        """
        try:
            target = httpx2.URL(url)
        except (httpx2.InvalidURL, ValueError):
            raise FetchRefused("it is not a valid address") from None
        addresses, allowed = await self._recent_addresses(target), self.private_networks()
        if addresses and all(in_networks(each, allowed) for each in addresses):
            return addresses
        if not addresses or not all(is_public(each) or in_networks(each, allowed) for each in addresses):
            raise FetchRefused(_NO_PUBLIC_ADDRESS)
        if target.scheme not in ("https", "wss"):
            raise FetchRefused("it is not an https address")
        return addresses

    async def _recent_addresses(self, url: httpx2.URL) -> Sequence[str]:
        """Resolve a host, unless that was done a moment ago: every call to a server comes here."""
        now, known = time.monotonic(), self._resolved.get(url.host)
        if known and known[0] > now:
            return known[1]
        if addresses := await self.addresses_of(url):
            self._resolved = {host: each for host, each in self._resolved.items() if each[0] > now}
            self._resolved[url.host] = (now + _RESOLVED_SECONDS, addresses)
        return addresses

    async def addresses_of(self, url: httpx2.URL) -> Sequence[str]:
        try:
            return await self.resolve(
                url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
            )
        except (OSError, UnicodeError):
            return []


@dataclass(frozen=True)
class _GuardedTransport(httpx2.AsyncBaseTransport):
    """Checks and pins the address of every request. It keeps no connection, so redirects are checked too."""

    _outbound: Outbound
    _exempt: Sequence[httpx2.URL]
    _loopback_is_exempt: bool
    _seconds: float

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            async with asyncio.timeout(self._seconds):
                proxy = proxy_for(str(request.url))
                addresses = await self._checked_addresses(request.url, by_proxy=proxy is not None)
                # httpcore leaves the brackets off an IPv6 address in CONNECT, so those come last.
                *others, last = sorted(addresses, key=lambda each: ":" in each) if proxy else addresses
                for address in others:
                    with suppress(httpx2.ConnectError, httpx2.ProxyError):
                        return await self._fetch(request, address, proxy)
                return await self._fetch(request, last, proxy)
        except BadProxy as error:
            raise FetchRefused(str(error)) from None
        except httpx2.ProxyError:
            raise FetchRefused("the proxy did not connect to it") from None
        except TimeoutError:
            raise FetchRefused(f"it did not answer within {self._seconds:g} s") from None

    async def _checked_addresses(self, url: httpx2.URL, *, by_proxy: bool) -> Sequence[str]:
        exempt = (self._loopback_is_exempt and is_loopback(url.host)) or any(
            (url.scheme, url.host, url.port) == (at.scheme, at.host, at.port) for at in self._exempt
        )
        if url.scheme != "https" and not exempt:
            raise FetchRefused("it is not an https address")
        if exempt and by_proxy:
            return [url.host]
        addresses, allowed = await self._outbound.addresses_of(url), self._outbound.private_networks()
        # Unknown and private hosts get the same message, or it would reveal which internal names exist.
        if not addresses or not (exempt or all(is_public(a) or in_networks(a, allowed) for a in addresses)):
            raise FetchRefused(_NO_PUBLIC_ADDRESS)
        return addresses

    async def _fetch(self, request: httpx2.Request, address: str, proxy: str | None) -> httpx2.Response:
        headers = request.headers.copy()  # keeps the original Host
        headers["accept-encoding"] = "identity"  # a compressed body could be of any size
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=headers,
            content=await request.aread(),
            extensions={"sni_hostname": request.url.raw_host.decode()},
        )
        async with transport_by(proxy, self._outbound.tls) as transport:
            response = await transport.handle_async_request(pinned)
            if response.headers.get("content-encoding", "identity") != "identity":
                raise FetchRefused("it sent a compressed answer unasked")
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise FetchRefused(f"its answer is over {MAX_BYTES:,} bytes")
        return httpx2.Response(response.status_code, headers=response.headers, content=bytes(body))


class _ServerTransport(_GuardedTransport):
    async def _checked_addresses(self, url: httpx2.URL, *, by_proxy: bool) -> Sequence[str]:
        return await self._outbound.server_addresses(str(url))
