"""What the network transports share: the HTTP client, proxy and TLS settings, and error texts."""

import asyncio
import ipaddress
import logging
import os
import ssl
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from http import HTTPStatus
from http.cookies import Morsel
from io import BytesIO
from urllib.request import getproxies_environment

import aiohttp
import httpx2
from aiohttp.http_exceptions import ContentEncodingError
from yarl import URL

from adapters.protocol.errors import HttpRefusal, NotDelivered, NotRun, UpstreamError
from adapters.protocol.framing import too_large
from adapters.tasks import Tasks
from adapters.transports.base import Inlet, Receiver, Transport
from adapters.transports.bearer import Authorizer, Bearer
from adapters.transports.refusals import error_for, seconds_to_wait
from adapters.transports.socket_pools import SocketLease
from adapters.turns import SMALL_BYTES, turn

logger = logging.getLogger(__name__)

EVENT_STREAM = "text/event-stream"

_CONNECT_SECONDS = 10.0
_DRAIN_SECONDS = 1.0
_MAX_HEADER_BYTES, _MAX_HEADERS = 100 * 1024, 512

_EVEN_LOOPBACK = "<-loopback>"  # in NO_PROXY, as Chromium spells it
CA_VARS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class BadProxy(NotDelivered):
    """A proxy variable cannot be used. Its value, which can hold a password, is not in the text."""


def proxy_for(url: str) -> str | None:
    """The proxy for `url`, by HTTP(S)_PROXY and NO_PROXY. A library's lookup would send ~/.netrc logins."""
    target, settings = URL(url), getproxies_environment()
    scheme = "https" if origin_of(target)[0] else "http"
    proxy = settings.get(scheme, "").strip()
    if not proxy or _goes_direct(target, settings.get("no", "").lower().replace(",", " ").split()):
        return None
    try:
        address = URL(proxy if "://" in proxy else f"http://{proxy}")
        if address.scheme in ("http", "https") and address.host:
            return str(address)
    except ValueError:
        pass
    raise BadProxy(f"{scheme.upper()}_PROXY is not an address like http://proxy.example.com:3128")


def _goes_direct(target: URL, exceptions: list[str]) -> bool:
    host = (target.raw_host or "").rstrip(".")
    is_loopback = _is_in(host, "localhost") or _is_in(host, "127.0.0.0/8") or _is_in(host, "::1")
    if is_loopback and _EVEN_LOOPBACK not in exceptions:
        return True
    return any(entry == "*" or _is_in(host, entry.removesuffix(f":{target.port}")) for entry in exceptions)


def _is_in(host: str, network_or_domain: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network_or_domain.strip("[]"), strict=False)
    except ValueError:
        return f".{host}".endswith(f".{network_or_domain.lstrip('*.')}")


def trusted_authorities() -> ssl.SSLContext:
    """A TLS context that trusts the system's CAs (or SSL_CERT_FILE's instead), plus those in `CA_VARS`."""
    return _load_authorities(tuple((name, os.environ[name]) for name in CA_VARS if os.environ.get(name)))


@lru_cache(maxsize=1)
def _load_authorities(settings: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context()
    except OSError:  # the loop below names the variable
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path, name in {path: name for name, path in settings}.items():
        try:
            is_folder = name == "SSL_CERT_DIR" or os.path.isdir(path)  # noqa: PTH112
            context.load_verify_locations(*((None, path) if is_folder else (path, None)))
        except OSError:
            logger.warning("%s is not a readable file of PEM certificates, so none of it is trusted.", name)
    return context


class _VerbatimCookies(aiohttp.CookieJar):
    """Returns each value as it was set. aiohttp would add quotes to it, or else remove them."""

    def _build_morsel(self, cookie: Morsel[str]) -> Morsel[str]:
        return cookie.copy()


class WebClient:
    """An HTTP client for one origin. It shares no cookies or tokens with any other."""

    keeps_cookies = True

    def __init__(
        self, url: str, headers: Mapping[str, str], max_message_bytes: int, keep_alive_seconds: float
    ) -> None:
        self._url, self._headers = as_written(url), headers
        self._limit, self._keep_alive_seconds = max_message_bytes, keep_alive_seconds
        self._tasks = Tasks()
        self._proxy: URL | None = None
        self._opened = False

    async def _open_session(self, *innermost: aiohttp.ClientMiddlewareType) -> None:
        this = weakref.proxy(self)  # or the session's middlewares would form a cycle
        middlewares: list[aiohttp.ClientMiddlewareType] = [partial(type(self)._guard, this)]
        if proxy := proxy_for(str(self._url)):
            self._proxy = URL(proxy)
            middlewares.append(partial(WebClient._via_proxy, this))
        uses_tls = (
            origin_of(self._url)[0] or self._url.port == 80 or (self._proxy and origin_of(self._proxy)[0])
        )
        tls = await asyncio.to_thread(trusted_authorities) if uses_tls else True
        self._sockets = SocketLease(self._url, self._keep_alive_seconds, tls)
        self._http = aiohttp.ClientSession(
            connector=self._sockets.connector,
            connector_owner=False,
            cookie_jar=_VerbatimCookies(unsafe=True) if self.keeps_cookies else aiohttp.DummyCookieJar(),
            headers=self._headers,
            middlewares=[*middlewares, *innermost],
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            requote_redirect_url=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
        )
        self._http.headers.setdefault("user-agent", "toolbooth")  # firewalls take aiohttp's for a crawler
        self._opened = True

    async def close(self) -> None:
        await self._tasks.cancel()
        if self._opened:
            self._opened = False
            await self._http.close()
            await self._sockets.end()

    async def _guard(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Refuse a request to another origin, such as a redirect: the headers hold this one's credentials."""
        if request.url is not self._url and origin_of(request.url) != origin_of(self._url):
            if (self._url.port, origin_of(request.url)) != (80, (True, self._url.raw_host, 443)):
                raise NotRun(_elsewhere(self._url, request.url))
            if credentials := self._http.headers.get("authorization"):  # aiohttp drops it on the way to https
                request.headers["authorization"] = credentials
        self._sockets.watch(response := await send(request))
        if response.status == HTTPStatus.SEE_OTHER:  # unlike other redirects, it says that the request ran
            target = request.url.join(URL(response.headers.get("location", "")))
            if origin_of(target) != origin_of(self._url):
                response.close()
                raise UpstreamError(_elsewhere(self._url, target))
        return response

    async def _drain(self, response: aiohttp.ClientResponse) -> None:
        """Read a response that is no longer needed to its end, because only then can its socket be reused."""
        async with response:
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in response.content.iter_any():
                        await turn()  # a compressed body always has another chunk ready

    async def _via_proxy(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Set the proxy per request. Set on the session, it would get the server's headers with CONNECT."""
        request.update_proxy(self._proxy, None, None)
        response = await send(request)
        if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            response.close()
            raise self._proxy_refusal(response.status)
        return response

    def _proxy_refusal(self, status: int) -> NotDelivered:
        fix = "list the host in NO_PROXY to go around it"
        if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            fix = "put user:password@ in its address"
        return NotDelivered(f"the proxy did not connect to {self._url.host} (HTTP {status}); {fix}")

    def _unreachable(self, cause: str) -> NotDelivered:
        hop = self._proxy or self._url
        text = f"{hop.host}:{hop.port} cannot be reached: {cause}"
        if self._proxy:
            return NotDelivered(f"the proxy {text}", "proxy_unreachable")
        return NotDelivered(text, "unreachable")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn aiohttp's errors into ours. Its texts are dropped: they quote the URL, which can be secret."""
        address = f"{self._url.host}:{self._url.port}"
        try:
            yield
        except aiohttp.ClientHttpProxyError as error:
            raise self._proxy_refusal(error.status) from None
        except aiohttp.ClientConnectorCertificateError:
            text = f"the TLS certificate of {address} is not trusted"
            raise NotDelivered(text, "tls_certificate") from None
        except aiohttp.ClientSSLError:
            raise NotDelivered(f"the TLS handshake with {address} failed", "tls_handshake") from None
        except aiohttp.ClientConnectorDNSError:
            if proxy := self._proxy:
                raise NotDelivered(f"the proxy {proxy.host} was not found", "proxy_unreachable") from None
            raise NotDelivered(f"the host {self._url.host} was not found", "host_not_found") from None
        except aiohttp.ClientConnectorError as error:
            raise self._unreachable(os.strerror(error.errno) if error.errno else "no connection") from None
        except aiohttp.ConnectionTimeoutError:
            raise self._unreachable("connecting timed out") from None
        except aiohttp.WSServerHandshakeError as error:
            wait = seconds_to_wait(error.headers.get("retry-after", "") if error.headers else "", time.time())
            raise error_for(HttpRefusal(error.status, retry_after=wait)) from None
        except aiohttp.TooManyRedirects:
            raise NotRun("it redirects in a circle; check its url") from None
        except (aiohttp.ClientError, OSError) as error:
            if _is_about_compression(error):
                text = "its reply cannot be decompressed (gzip and deflate can)"
                raise UpstreamError(f'{text}; put "Accept-Encoding": "identity" in its headers') from None
            text = f"the connection to {address} broke ({type(error).__name__})"
            raise UpstreamError(text, "connection_broke") from None
        except (ValueError, httpx2.InvalidURL):
            raise UpstreamError("its url and headers do not make a valid request; check both") from None
        except RuntimeError:
            if not self._http.closed:
                raise
            raise UpstreamError("its connection was closed") from None


class WebTransport(WebClient, Transport):
    """The base of the network transports, which adds the owner's token to the client's requests."""

    is_remote = True

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        max_message_bytes: int,
        keep_alive_seconds: float,
        bearer: Bearer | None = None,
        address_check: aiohttp.ClientMiddlewareType | None = None,
    ) -> None:
        """`address_check` is the last to see each request, and may refuse it or choose its address."""
        super().__init__(url, headers, max_message_bytes, keep_alive_seconds)
        self._bearer, self._checks = bearer, [address_check] if address_check else []

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        if self._bearer is None:
            await self._open_session(*self._checks)
            return
        wants_new_token = partial(type(self)._wants_new_token, weakref.proxy(self))
        self._receiver = authorizer = Authorizer(self._bearer, receiver, wants_new_token)
        await self._open_session(authorizer.send, *self._checks)

    def _wants_new_token(self, response: aiohttp.ClientResponse) -> bool:
        """Whether a 401 or a 403 is for the `Bearer` to handle."""
        # The GET and the DELETE of Streamable HTTP are optional, and not worth a new token.
        return response.method == "POST" or not self.stream_per_request

    async def _read_body(self, response: aiohttp.ClientResponse, inlet: Inlet) -> bytes:
        body, size = BytesIO(), 0
        while chunk := await response.content.readany():
            if (size := size + body.write(chunk)) > self._limit:
                raise too_large(self._limit)
            if size > SMALL_BYTES:
                await turn()  # a compressed body always has another chunk ready
                if inlet.lacks_room(size):
                    declared = None if "content-encoding" in response.headers else response.content_length
                    await inlet.reserve(min(declared or self._limit, self._limit))
        return body.getvalue()


def _is_about_compression(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, ContentEncodingError) or _is_about_compression(error.__cause__)
    )


def origin_of(url: URL) -> tuple[bool, str | None, int | None]:
    return url.scheme in ("https", "wss"), url.raw_host, url.port


def _elsewhere(ours: URL, target: URL) -> str:
    """Say what to do about a redirect that is not followed. The paths stay out, since they can hold a key."""
    if origin_of(ours)[0] and not origin_of(target)[0]:
        text = "it pointed to a plain http address, which is not followed"
        if target.raw_host == ours.raw_host and target.path == f"{ours.path}/":
            return f"{text}; add a slash to the end of the path in its url"
        if target.raw_host == ours.raw_host and f"{target.path}/" == ours.path:
            return f"{text}; remove the slash from the end of the path in its url"
        return f"{text}; its proxy may have to send X-Forwarded-Proto"
    return f"it pointed to another address, {target.origin()}; if that one is right, put it in url"


def as_written(url: str) -> URL:
    """Parse a URL and keep its percent-escapes. yarl by itself would decode some, such as `%2F`."""
    return URL(str(httpx2.URL(url)), encoded=True)


def is_event_stream(response: aiohttp.ClientResponse) -> bool:
    return response.headers.get("content-type", "").lower().startswith(EVENT_STREAM)


def no_answer(status: int) -> UpstreamError:
    """The error for a response that claims success, and holds something other than MCP."""
    error = UpstreamError(f"its reply held no MCP answer (HTTP {status})", "wrong_transport")
    error.refusal = HttpRefusal(status)
    return error
