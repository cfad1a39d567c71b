"""Finds OAuth clients: in the configuration, by their metadata documents, or by dynamic registration."""

import base64
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from urllib.parse import unquote_plus

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.access.identity import tokens
from gateway.access.oauth_server import redirects
from gateway.access.oauth_server.documents import Documents, is_document_url, name_in
from gateway.access.oauth_server.errors import OAuthError, logging_refusal
from gateway.access.oauth_server.flows import STRANGERS
from gateway.access.oauth_server.metadata import AUTH_METHODS, GRANT_TYPES
from gateway.config.current import CurrentConfig
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import SCOPE
from gateway.store import Client, Store

_REGISTERED_ID = re.compile(r"[0-9a-f]{32}")


class Clients:
    def __init__(self, current: CurrentConfig, store: Store, outbound: Outbound) -> None:
        self._current, self._store, self._documents = current, store, Documents(outbound)

    async def register(self, metadata: object) -> JsonObject:
        """Register a client (RFC 7591). Unsupported settings are replaced, not refused, as the RFC allows."""
        described = object_at(metadata)
        name, uris = name_in(described) or "An unnamed client", described.get("redirect_uris")
        uris = uris if isinstance(uris, list) else []
        with logging_refusal("registration", name, " ".join(uri for uri in uris if isinstance(uri, str))):
            if not isinstance(metadata, dict):
                raise OAuthError("invalid_client_metadata", "The body must be a JSON object.")
            most = redirects.MAX_PER_CLIENT
            if not (0 < len(uris) <= most and all(map(redirects.is_acceptable, uris))):
                text = f"redirect_uris must hold 1 to {most} https or loopback addresses without a fragment."
                raise OAuthError("invalid_redirect_uri", text)
        method = metadata.get("token_endpoint_auth_method")
        method = method if method in AUTH_METHODS else "none"
        secret = None if method == "none" else tokens.mint(tokens.CLIENT_SECRET)
        client = Client(secrets.token_hex(16), name, uris, secret and tokens.digest(secret))
        await self._store.writing.run(self._store.clients.add, client, owner=STRANGERS)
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
            return await self._documents.client(client_id)
        text = "This client is not registered, or no longer. Remove the connector from it and add it again."
        raise OAuthError("invalid_client", text)

    async def _configured_or_registered(self, client_id: str) -> Client | None:
        if known := self._current.config.auth.clients.get(client_id):
            return Client(
                client_id, known.name, list(known.redirect_uris), known.secret and tokens.digest(known.secret)
            )
        if _REGISTERED_ID.fullmatch(client_id):
            return await self._store.checks.clients.get(client_id)
        return None

    async def authenticate(self, form: Mapping[str, str], authorization: str | None) -> str:
        """Authenticate the client of a token or revocation request, and return its id."""
        with logging_refusal("token", form.get("client_id", "")):
            client_id, secret = _credentials(form, authorization)
        client = await self._configured_or_registered(client_id)
        if client is None and is_document_url(client_id):
            return client_id  # such a client has no secret, so its document is not fetched
        with logging_refusal("token", client_id):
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
