"""Lends credentials to connections, and prompts people who have none to link an account."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from adapters.protocol.errors import NotRun, Unauthorized
from adapters.transports.bearer import Bearer
from gateway.access.identity import User
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import Urls
from gateway.store import StoreError, Vault
from gateway.upstream.credentials.bearers import OAuthBearer, PersonalSecretsOnly
from gateway.upstream.credentials.linked_accounts import LinkedAccountCache
from gateway.upstream.credentials.oauth_client import UpstreamOAuthClient
from gateway.upstream.credentials.storage import Storage
from gateway.upstream.registry import CurrentRegistry
from gateway.upstream.requirements import AuthRequirements

CONNECT_PAGES = "/connect/"


@dataclass(frozen=True)
class Credentials:
    secrets: Mapping[str, str] = field(repr=False)
    bearer: Bearer


@dataclass(frozen=True)
class ConnectPrompt:
    text: str
    """The message for the model to pass on to the user, with the URL in it."""
    url: str | None
    """The connect page's URL, or None if only an admin can link the account."""


class Broker:
    def __init__(
        self,
        current: CurrentRegistry,
        urls: Urls,
        vault: Vault,
        accounts: LinkedAccountCache,
        outbound: Outbound,
        key: bytes,
    ) -> None:
        self.accounts, self.storage = accounts, Storage(vault, accounts.store)
        self._current, self._urls, self._outbound, self._key = current, urls, outbound, key
        self._oauth_clients: dict[AuthRequirements, UpstreamOAuthClient] = {}

    def requirements(self, server: str) -> AuthRequirements | None:
        return self._current.registry.requirements.get(server)

    def oauth_client(self, requirements: AuthRequirements) -> UpstreamOAuthClient:
        if requirements not in self._oauth_clients:
            kept = {r: c for r, c in self._oauth_clients.items() if r == self.requirements(r.server)}
            kept[requirements] = UpstreamOAuthClient(requirements, self._urls, self.storage, self._outbound)
            self._oauth_clients = kept
        return self._oauth_clients[requirements]

    def has_credentials(self, server: str, user: str) -> bool:
        """Whether an account is linked for this user's calls: their own, or the one for everyone."""
        requirements = self.requirements(server)
        return requirements is not None and requirements.key(user) in self.accounts.rows

    def lacks_account(self, server: str, user: str) -> bool:
        """Whether the server's entry asks for an account, and none is linked for this user's calls."""
        requirements = self.requirements(server)
        return bool(requirements and requirements.must_connect) and not self.has_credentials(server, user)

    def has_own_credentials(self, server: str, user: str) -> bool:
        requirements = self.requirements(server)
        return bool(requirements and not requirements.is_for_everyone) and self.has_credentials(server, user)

    async def credentials(self, requirements: AuthRequirements, owner: str) -> Credentials:
        """Load the credentials for a connection of `owner`. Raises `UpstreamError`."""
        connected = requirements.is_machine_grant or requirements.key(owner) in self.accounts.rows
        if requirements.must_connect and not connected:
            raise Unauthorized("it has not been connected")
        try:
            secrets = await self.personal_secrets(requirements, owner)
        except StoreError:
            raise NotRun("its credentials cannot be read, because the database does not answer") from None
        if len(secrets) < len(requirements.secret_names):
            raise Unauthorized("a personal secret is missing")
        if requirements.oauth is None:
            return Credentials(secrets, PersonalSecretsOnly())
        bearer = OAuthBearer(self.oauth_client(requirements), owner, self.storage, connected=connected)
        return Credentials(secrets, bearer)

    async def personal_secrets(self, requirements: AuthRequirements, user: str) -> dict[str, str]:
        names = requirements.secret_names
        stored = await self.storage.get(requirements.vault_name("secrets", user)) if names else None
        return {name: value for name, value in json.loads(stored or "{}").items() if name in names}

    def tag(self, server: str, user: str) -> str:
        """An opaque tag that tells us whom a connect link was made for. It is not a credential."""
        return hmac.new(self._key, json.dumps([server, user]).encode(), "sha256").hexdigest()[:16]

    def page(self, server: str) -> str:
        return self._urls.base + CONNECT_PAGES + quote(server, safe="")

    def connect_prompt(self, server: str, user: User) -> ConnectPrompt:
        requirements, subject = self.requirements(server), f'The server "{server}"'
        if requirements and requirements.is_for_everyone and not user.admin:
            return ConnectPrompt(f"{subject} has to be connected by an admin of this gateway.", None)
        url = f"{self.page(server)}?for={self.tag(server, user.id)}"
        again = " again" if self.has_credentials(server, user.id) else ""
        text = f"{subject} needs connecting{again}. Ask the user to open {url} and then try again."
        return ConnectPrompt(text, url)
