"""Single sign-on through an OpenID Connect provider or GitHub.

An `IdentityProvider` says which `Person` signed in, and can later be asked about them again with a token
from that sign-in. `SingleSignOn` turns a person into an account, and keeps that token in the vault.
`Rechecker` uses the token regularly, so that a change at the provider reaches those who stay signed in.
"""

from gateway.access.oauth_server.sso.accounts import SingleSignOn, token_name
from gateway.access.oauth_server.sso.provider import Cancelled, OfflineRefused, SignInFailed
from gateway.access.oauth_server.sso.recheck import Rechecker

__all__ = ["Cancelled", "OfflineRefused", "Rechecker", "SignInFailed", "SingleSignOn", "token_name"]
