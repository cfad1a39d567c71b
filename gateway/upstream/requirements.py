"""The credentials that a server requires, as far as its entry shows."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from gateway.access.identity import GATEWAY
from gateway.config import ExpandedServer, OAuthConfig, ServerConfig
from gateway.config.credentials import names_a_credential
from gateway.store import AccountKey


@dataclass(frozen=True)
class AuthRequirements:
    server: str
    url: str = field(repr=False)
    """The server's URL for OAuth, which is http(s) even for a WebSocket. Empty for a child process."""
    secret_names: tuple[str, ...]
    oauth: OAuthConfig | None = field(repr=False, hash=False)
    oauth_on_401: bool
    """Whether OAuth starts only once a request gets a 401. True if the entry configures no credentials."""
    shared_connection: bool
    address_digest: str
    """A digest of the URL or command. Credentials are bound to it, so a new address does not get them."""

    @property
    def is_for_everyone(self) -> bool:
        return self.oauth is not None and self.oauth.is_for_everyone

    @property
    def is_machine_grant(self) -> bool:
        return self.oauth is not None and self.oauth.grant == "client_credentials"

    @property
    def must_connect(self) -> bool:
        return not self.oauth_on_401 and not self.is_machine_grant

    def key(self, user: str) -> AccountKey:
        """The key of the linked account that this user's requests run with."""
        holder = GATEWAY if self.is_for_everyone else user
        return AccountKey(holder, self.server, self.address_digest)

    def vault_name(self, kind: str, user: str) -> str:
        return f"{kind}/{digest(*self.key(user))}"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def requirements_of(server: str, entry: ServerConfig, address: ExpandedServer) -> AuthRequirements | None:
    """Derive a server's auth requirements. Returns None if it needs nothing beyond what its entry holds."""
    url = re.sub("^ws", "http", address.url or _origin_of_document(address))
    oauth_on_401 = bool(url) and entry.oauth is None and not entry.personal_secrets
    oauth_on_401 = oauth_on_401 and not _holds_a_credential(url, address)
    oauth = OAuthConfig() if oauth_on_401 else address.oauth
    if oauth is None and not entry.personal_secrets:
        return None
    address_digest = digest(url, entry.command, entry.args, oauth is not None and oauth.is_for_everyone)
    shared = entry.isolation == "shared"
    return AuthRequirements(server, url, entry.personal_secrets, oauth, oauth_on_401, shared, address_digest)


def _origin_of_document(address: ExpandedServer) -> str:
    """Without a `url`, a REST API is on the origin of its document."""
    parts = urlsplit(address.spec if address.spec and "://" in address.spec else "")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if parts.netloc else ""


def _holds_a_credential(url: str, address: ExpandedServer) -> bool:
    """Whether the URL or headers hold a credential. If so, a 401 means that it is wrong, not "sign in"."""
    parts = urlsplit(url)
    names = (*address.headers, *(name for name, _ in parse_qsl(parts.query)))
    in_url = "@" in parts.netloc or any(secret in f"{parts.path}?{parts.query}" for secret in address.secrets)
    return in_url or any(map(names_a_credential, names))
