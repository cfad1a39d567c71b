"""Client ID metadata documents: a client's ID is the URL at which it publishes its name and redirect URIs.

`well_known_clients.json` has copies of well-known clients' documents, by URL, for a gateway that cannot fetch
them. There `{id}` stands for a path segment that the client chooses and repeats in its redirect URI.
"""

import json
import logging
import re
from pathlib import Path

import httpx2
from cachetools import TLRUCache

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.oauth_server import redirects
from gateway.access.oauth_server.errors import OAuthError
from gateway.infra.web.safe_fetch import FetchRefused, Outbound
from gateway.store import Client

logger = logging.getLogger(__name__)

_DOCUMENT_URL = re.compile(r"https://[A-Za-z0-9.:\[\]-]{1,260}(?:/(?!\.\.?(?:/|\Z))[A-Za-z0-9._~%:@+=,-]*)+")
_MAX_DOCUMENTS = 500
_DOCUMENT_SECONDS, _LONGEST_DOCUMENT_SECONDS = 600, 86_400

_WELL_KNOWN = json.loads(Path(__file__).with_name("well_known_clients.json").read_bytes())
# With a copy at hand, a person need not wait out a network that drops packets, nor the next one wait at all.
_FETCH_SECONDS_WITH_COPY, _COPY_SECONDS = 2.0, 60
_WITHDRAWN = (404, 410)


def is_document_url(client_id: str) -> bool:
    return len(client_id) <= 500 and bool(_DOCUMENT_URL.fullmatch(client_id)) and not client_id.endswith("/")


def name_in(metadata: JsonObject) -> str:
    """Return the client's name without control and direction characters, which could disguise it."""
    name = metadata.get("client_name")
    return "".join(filter(str.isprintable, name)).strip()[:80] if isinstance(name, str) else ""


def read_document(url: str, document: object) -> Client:
    metadata = jsonrpc.object_at(document)
    uris, methods = metadata.get("redirect_uris"), metadata.get("token_endpoint_auth_methods_supported")
    if metadata.get("client_id") != url or not name_in(metadata) or not isinstance(uris, list):
        text = (
            "The client's metadata document needs its own URL as client_id, a client_name and redirect_uris."
        )
        raise OAuthError("invalid_client", text)
    # ChatGPT's document prefers private_key_jwt, but also lists "none".
    if metadata.get("token_endpoint_auth_method", "none") != "none" and not (
        isinstance(methods, list) and "none" in methods
    ):
        raise OAuthError(
            "invalid_client", "A client with a metadata document must be able to act as a public one."
        )
    return Client(
        url,
        name_in(metadata),
        [uri for uri in uris if redirects.is_acceptable(uri)][: redirects.MAX_PER_CLIENT],
    )


def seconds_to_keep(cache_control: str) -> int:
    if re.search(r"no-store|no-cache", cache_control, re.IGNORECASE):
        return 0
    max_age = re.search(r"\bmax-age=(\d{1,10})", cache_control, re.IGNORECASE)
    return min(int(max_age[1]), _LONGEST_DOCUMENT_SECONDS) if max_age else _DOCUMENT_SECONDS


def built_in_copy(url: str) -> Client | None:
    for known, document in _WELL_KNOWN.items():
        if match := re.fullmatch("([A-Za-z0-9_-]{1,64})".join(map(re.escape, known.split("{id}"))), url):
            uris = [uri.replace("{id}", "".join(match.groups())) for uri in document["redirect_uris"]]
            return Client(url, document["client_name"], uris)
    return None


def _unusable(why: object) -> OAuthError:
    text = f"The client's metadata cannot be used: {why}. An admin can pin it in auth.clients."
    return OAuthError("invalid_client", text)


class Documents:
    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound
        # Each client with the seconds for which it may be cached.
        self._cache = TLRUCache[str, tuple[Client, int]](_MAX_DOCUMENTS, lambda _, v, now: now + v[1])

    async def client(self, url: str) -> Client:
        """Return the client that `url` describes. What its publisher says wins over a built-in copy."""
        if cached := self._cache.get(url):
            return cached[0]
        copy = built_in_copy(url)
        try:
            client, seconds = await self._fetch(url, _FETCH_SECONDS_WITH_COPY if copy else None)
        except (httpx2.HTTPError, httpx2.InvalidURL, *jsonrpc.MALFORMED) as error:
            why = error if isinstance(error, FetchRefused) else "it cannot be reached, or is not JSON"
            if copy is None:
                raise _unusable(why) from None
            logger.info("Using the built-in copy of %s, since %s", url, why)
            client, seconds = copy, _COPY_SECONDS
        self._cache[url] = client, seconds
        return client

    async def _fetch(self, url: str, seconds: float | None) -> tuple[Client, int]:
        """Raises `OAuthError` only if the publisher has withdrawn the document, or it is not acceptable.

        Any other status, or a body that is not JSON, is an outage or a filter's page, such as a bot check.
        """
        transport = self._outbound.transport(seconds=seconds)
        async with httpx2.AsyncClient(transport=transport, trust_env=False) as http:
            response = await http.get(url, headers={"accept": "application/json"})
        if response.status_code != 200:
            why = f"it answered HTTP {response.status_code}"
            raise _unusable(why) if response.status_code in _WITHDRAWN else FetchRefused(why)
        client = read_document(url, jsonrpc.decode_strictly(response.content))
        return client, seconds_to_keep(response.headers.get("cache-control", ""))
