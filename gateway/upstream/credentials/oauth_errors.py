"""Explains the SDK's OAuth errors in terms of our configuration."""

import re

from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

from gateway.infra.web.safe_fetch import FetchRefused

_BY_REASON = {
    "access_denied": "access was not granted (access_denied)",
    "assertion_provider_failed": "oauth.privateKey is not an RSA or EC private key in PEM form",
    "insecure_server_url": "tokens are sent only over https, or to a loopback address. Change its url",
    "iss_not_advertised": 'the provider cannot take a client document safely. Remove "oauth.registration"',
    "issuer_not_listed": 'the server does not name the provider. Set "oauth.issuer"',
    "pkce_not_advertised": 'the provider does not advertise PKCE. If it has S256, set "oauth.assumePkce"',
    "resource_mismatch": "the server's metadata is that of another address. Check its url, or set "
    '"oauth.resource"',
    "settings_changed": "the server's settings changed meanwhile",
    "store_failed": "the gateway's database does not answer",
    "wrong_session": "it was begun in another browser",
    "wrong_user": "it was begun by somebody else",
}
_ADVICE = {
    "issuer_mismatch": '. If that is the same provider, set "oauth.skipIssuerCheck": true',
    "client_rejected": '. Check "oauth.clientId" and "oauth.clientSecret"',
}


def explain(error: OAuthError) -> str:
    """Describe the error as a clause, with the fix if there is one. The text holds no secret."""
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"the provider registers no client by itself. An admin has to register one at "
            f'{error.issuer:.200} with the redirect URI {error.redirect_uri}, and put it in "oauth"'
        )
    if known := _BY_REASON.get(error.reason):
        return known
    text = str(error)[:1].lower() + str(error)[1:]
    if isinstance(error.__cause__, FetchRefused):
        return f"{text}: {error.__cause__}"
    if error.error_code == "invalid_target":
        text += '. Set "oauth.resource" to the identifier that the provider knows, or to false'
    return text + _details(error) + _ADVICE.get(error.reason, "")


def _details(error: OAuthError) -> str:
    # The browser has seen the answer to an authorization request. A token endpoint's may quote our secrets.
    if error.reason == "authorization_refused" and error.description:
        return f". The provider says: {error.description:.300}"
    entra_code = re.search(r"\bAADSTS\d+\b", error.description or "")
    return f" ({entra_code[0]})" if entra_code else ""
