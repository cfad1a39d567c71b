"""Finds OAuth clients: in the configuration, by their metadata documents, or by dynamic registration."""

import asyncio
import base64
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from urllib.parse import unquote_plus

import httpx2
from cachetools import TLRUCache

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity import tokens
from gateway.access.oauth_server import redirects
from gateway.access.oauth_server.errors import OAuthError
from gateway.access.oauth_server.metadata import AUTH_METHODS, GRANT_TYPES
from gateway.config.current import CurrentConfig
from gateway.infra.web.safe_fetch import FetchRefused, Outbound
from gateway.infra.web.urls import SCOPE
from gateway.store import Client, Store

_DOCUMENT_URL = re.compile(r"https://[A-Za-z0-9.:\[\]-]{1,260}(?:/(?!\.\.?(?:/|\Z))[A-Za-z0-9._~%:@+=,-]*)+")
_REGISTERED_ID = re.compile(r"[0-9a-f]{32}")
_MAX_URIS = 20
_MAX_DOCUMENTS = 500
_DOCUMENT_SECONDS, _LONGEST_DOCUMENT_SECONDS = 600, 86_400


def is_document_url(client_id: str) -> bool:
    return len(client_id) <= 500 and bool(_DOCUMENT_URL.fullmatch(client_id)) and not client_id.endswith("/")


def _name_in(metadata: JsonObject) -> str:
    """Return the client's name without control and direction characters, which could disguise it."""
    name = metadata.get("client_name")
    return "".join(filter(str.isprintable, name)).strip()[:80] if isinstance(name, str) else ""


def read_document(url: str, document: object) -> Client:
    metadata = jsonrpc.object_at(document)
    uris, methods = metadata.get("redirect_uris"), metadata.get("token_endpoint_auth_methods_supported")
    if metadata.get("client_id") != url or not _name_in(metadata) or not isinstance(uris, list):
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
    return Client(url, _name_in(metadata), [uri for uri in uris if redirects.is_acceptable(uri)][:_MAX_URIS])


def seconds_to_keep(cache_control: str) -> int:
    if re.search(r"no-store|no-cache", cache_control, re.IGNORECASE):
        return 0
    max_age = re.search(r"\bmax-age=(\d{1,10})", cache_control, re.IGNORECASE)
    return min(int(max_age[1]), _LONGEST_DOCUMENT_SECONDS) if max_age else _DOCUMENT_SECONDS


class Clients:
    def __init__(self, current: CurrentConfig, store: Store, outbound: Outbound) -> None:
        self._current, self._store, self._outbound = current, store, outbound
        # Each client with the seconds for which its document may be cached.
        self._documents = TLRUCache[str, tuple[Client, int]](_MAX_DOCUMENTS, lambda _, v, now: now + v[1])

    async def register(self, metadata: object) -> JsonObject:
        """Register a client (RFC 7591). Unsupported settings are replaced, not refused, as the RFC allows."""
        if not isinstance(metadata, dict):
            raise OAuthError("invalid_client_metadata", "The body must be a JSON object.")
        uris = metadata.get("redirect_uris")
        if (
            not isinstance(uris, list)
            or not 0 < len(uris) <= _MAX_URIS
            or not all(map(redirects.is_acceptable, uris))
        ):
            text = f"redirect_uris must hold 1 to {_MAX_URIS} https or loopback addresses without a fragment."
            raise OAuthError("invalid_redirect_uri", text)
        method = metadata.get("token_endpoint_auth_method")
        method = method if method in AUTH_METHODS else "none"
        secret = None if method == "none" else tokens.mint(tokens.CLIENT_SECRET)
        name = _name_in(metadata) or "An unnamed client"
        client = Client(secrets.token_hex(16), name, uris, secret and tokens.digest(secret))
        await asyncio.to_thread(self._store.clients.add, client)
        return {
            "client_id": client.id,
            "client_id_issued_at": int(time.time()),
            "client_name": name,
            "redirect_uris": uris,
            "token_endpoint_auth_method": method,
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
            "scope": f"{SCOPE} offline_access",
            **({"client_secret": secret, "client_secret_expires_at": 0} if secret else {}),
        }

    async def find(self, client_id: str) -> Client:
        if client := await self._configured_or_registered(client_id):
            return client
        if is_document_url(client_id):
            return await self._from_document(client_id)
        text = "This client is not registered, or no longer. Remove the connector from it and add it again."
        raise OAuthError("invalid_client", text)

    async def _configured_or_registered(self, client_id: str) -> Client | None:
        if known := self._current.config.auth.clients.get(client_id):
            return Client(
                client_id, known.name, list(known.redirect_uris), known.secret and tokens.digest(known.secret)
            )
        if _REGISTERED_ID.fullmatch(client_id):
            return await asyncio.to_thread(self._store.clients.find, client_id)
        return None

    async def _from_document(self, url: str) -> Client:
        if cached := self._documents.get(url):
            return cached[0]
        try:
            async with httpx2.AsyncClient(transport=self._outbound.transport(), trust_env=False) as http:
                response = await http.get(url, headers={"accept": "application/json"})
            if response.status_code != 200:
                raise FetchRefused(f"it answered HTTP {response.status_code}")
            client = read_document(url, jsonrpc.decode_strictly(response.content))
        except (httpx2.HTTPError, httpx2.InvalidURL, *jsonrpc.MALFORMED) as error:
            why = error if isinstance(error, FetchRefused) else "it cannot be reached, or is not JSON"
            text = f"The client's metadata cannot be used: {why}. An admin can pin it in auth.clients."
            raise OAuthError("invalid_client", text) from None
        self._documents[url] = client, seconds_to_keep(response.headers.get("cache-control", ""))
        return client

    async def authenticate(self, form: Mapping[str, str], authorization: str | None) -> str:
        """Authenticate the client of a token or revocation request, and return its id."""
        client_id, secret = _credentials(form, authorization)
        client = await self._configured_or_registered(client_id)
        if client is None and is_document_url(client_id):
            return client_id  # such a client has no secret, so its document is not fetched
        if client is None or (
            client.digest and not hmac.compare_digest(client.digest, tokens.digest(secret))
        ):
            raise OAuthError("invalid_client", "The client is unknown, or its secret is wrong.", 401)
        return client_id


def _credentials(form: Mapping[str, str], authorization: str | None) -> tuple[str, str]:
    scheme, _, encoded = (authorization or "").partition(" ")
    if scheme.lower() != "basic":
        return form.get("client_id", ""), form.get("client_secret", "")
    try:
        pair = base64.b64decode(encoded, validate=True).decode()
    except ValueError:
        raise OAuthError("invalid_client", "The Authorization header is malformed.", 401) from None
    client_id, _, secret = map(unquote_plus, pair.partition(":"))
    if form.get("client_id", client_id) != client_id:
        raise OAuthError("invalid_request", "client_id differs from the one in the Authorization header.")
    return client_id, secret
