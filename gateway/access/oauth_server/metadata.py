"""The OAuth discovery documents (RFC 9728 and RFC 8414)."""

from adapters.protocol.jsonrpc import JsonObject
from gateway.config import AuthConfig
from gateway.infra.web.urls import SCOPE, Urls

AUTHORIZE, TOKEN, REGISTER, REVOKE = "/oauth/authorize", "/oauth/token", "/oauth/register", "/oauth/revoke"
CONSENT, CALLBACK = "/oauth/consent", "/oauth/callback"

AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
GRANT_TYPES = ["authorization_code", "refresh_token"]


def protected_resource(urls: Urls, route: str) -> JsonObject:
    return {
        "resource": urls.to(route),
        "resource_name": "Toolbooth",
        "authorization_servers": [urls.base],
        "scopes_supported": [SCOPE],
        "bearer_methods_supported": ["header"],
    }


def authorization_server(urls: Urls, auth: AuthConfig) -> JsonObject:
    return {
        "issuer": urls.base,
        "authorization_endpoint": urls.to(AUTHORIZE),
        "token_endpoint": urls.to(TOKEN),
        "registration_endpoint": urls.to(REGISTER),
        "revocation_endpoint": urls.to(REVOKE),
        "scopes_supported": [SCOPE, "offline_access"],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "client_id_metadata_document_supported": True,
        # `iss` is always sent. Some Codex releases fail when it is announced.
        "authorization_response_iss_parameter_supported": auth.advertise_iss,
    }
