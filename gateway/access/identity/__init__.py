"""Who is calling. Everything that belongs to a person is keyed by `User.id`.

Without sign-in there is one `LOCAL_USER`. With it, the `Authenticator` turns a personal key or an
access token into a `User`, provided that `admission` still lets the person in. It publishes `Revoked`
when a credential stops being valid.
"""

from gateway.access.identity.authenticator import Authenticator, Revoked, Unauthenticated
from gateway.access.identity.user import GATEWAY, LOCAL_USER, User

__all__ = ["GATEWAY", "LOCAL_USER", "Authenticator", "Revoked", "Unauthenticated", "User"]
