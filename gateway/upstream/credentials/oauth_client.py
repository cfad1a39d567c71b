"""One server's OAuth client: the SDK's, set up from the server's entry."""

import secrets
import time
from functools import partial

import httpx2
from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey
from mcp.client.oauth import (
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    StepContext,
    UserAuth,
    client_credentials,
    issuer_hash,
)

from adapters.protocol.jsonrpc import JsonObject
from gateway.config import OAuthConfig
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import Urls
from gateway.upstream.credentials.oauth_hooks import OAuthHooks
from gateway.upstream.credentials.storage import Storage
from gateway.upstream.credentials.token_responses import StandardReplies
from gateway.upstream.requirements import AuthRequirements
from gateway.upstream.stored import is_stored_place

CALLBACK = "/oauth/upstream/{issuer_hash}/callback"
"""The callback path. Each provider has its own, so that none can pass its answer off as another's."""
CLIENT_DOCUMENT = "/oauth/upstream/client.json"

_CLIENT_NAME = "Toolbooth"
_SECONDS = 30.0  # long, because giving up on a refresh can lose the only good refresh token
_EC_ALGORITHMS = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}


def callback_url(urls: Urls, issuer: str) -> str:
    return urls.base + CALLBACK.format(issuer_hash=issuer_hash(issuer))


def client_document(urls: Urls) -> JsonObject:
    return {
        "client_id": urls.to(CLIENT_DOCUMENT),
        "client_name": _CLIENT_NAME,
        "client_uri": urls.base,
        "redirect_uris": [urls.base + CALLBACK.format(issuer_hash="cimd")],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }


class UpstreamOAuthClient:
    def __init__(
        self, requirements: AuthRequirements, urls: Urls, storage: Storage, outbound: Outbound
    ) -> None:
        assert requirements.oauth is not None
        self.requirements, oauth = requirements, requirements.oauth
        self._hooks, self._settings = OAuthHooks(oauth, storage), _settings(oauth, urls)
        trusted = (requirements.url, oauth.issuer) if oauth.issuer else (requirements.url,)
        hosted = urls.to(CLIENT_DOCUMENT) if urls.base.startswith("https:") else None

        def http() -> httpx2.AsyncClient:
            if is_stored_place(requirements.address_digest):  # only a file's addresses are trusted
                guarded = outbound.server_transport(_SECONDS)
            else:
                guarded = outbound.transport(*trusted, seconds=_SECONDS, any_loopback_port=True)
            return httpx2.AsyncClient(transport=StandardReplies(guarded), trust_env=False)

        self.app = OAuthApp(
            _CLIENT_NAME,
            store=storage,
            client_metadata_url=oauth.client_metadata_url or hosted,
            server_settings={requirements.url: self._settings},
            steps=self._hooks,
            http_client_factory=http,
        )

    def auth(self, user: str) -> UserAuth:
        key = self.requirements.key(user)
        # `account` keeps apart the tokens of two entries that have the same URL, such as a stored
        # server and an earlier one of its name.
        account = key.place if is_stored_place(key.place) else key.server
        return self.app.auth(self.requirements.url, user_id=key.holder, account=account)

    async def forget_registration(self, issuer: str) -> None:
        context = StepContext(server_url=self.requirements.url, settings=self._settings)
        await self._hooks.forget_registration(context, issuer)


def _settings(oauth: OAuthConfig, urls: Urls) -> ServerSettings:
    client, is_machine = None, oauth.grant == "client_credentials"
    if oauth.issuer and oauth.client_id:
        client = RegisteredClient(
            issuer=oauth.issuer,
            client_id=oauth.client_id,
            client_secret=oauth.client_secret,
            assertion_provider=partial(_assertion, oauth) if oauth.private_key else None,
            token_endpoint_auth_method=oauth.token_endpoint_auth_method,
        )
    omitted = {"resource": None} if oauth.resource is False else {}
    return ServerSettings(
        client=client,
        client_registration=oauth.registration,
        issuer=oauth.issuer,
        resource=oauth.resource or None,
        grant=client_credentials if is_machine else None,
        scopes=(oauth.scopes or ()) if is_machine else oauth.scopes,
        redirect_uri=urls.base + CALLBACK,
        authorization_params={**oauth.authorization_params, **omitted},
        token_params={**oauth.token_params, **omitted},
        token_timeout=_SECONDS,
        assume_pkce_support=oauth.assume_pkce,
        skip_issuer_metadata_validation=oauth.skip_issuer_check,
    )


async def _assertion(oauth: OAuthConfig, audience: str) -> str:
    """Sign a client assertion for private_key_jwt (RFC 7523)."""
    key: ECKey | RSAKey
    try:
        key = ECKey.import_key(oauth.private_key or "")
        algorithm = _EC_ALGORITHMS[key.curve_name]
    except Exception:  # the library has no one error for a key of another kind
        key, algorithm = RSAKey.import_key(oauth.private_key or ""), "RS256"
    now = int(time.time())
    claims = {"iss": oauth.client_id, "sub": oauth.client_id, "aud": audience, "iat": now, "exp": now + 300}
    return jwt.encode({"alg": algorithm}, {**claims, "jti": secrets.token_urlsafe(16)}, key, [algorithm])
