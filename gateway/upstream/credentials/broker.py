"""Lending credentials to connections, and inviting those who have none."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from adapters.protocol.errors import NotRun, Unauthorized
from adapters.transports.bearer import Bearer
from gateway.access.identity import User
from gateway.config import ExpansionError, expand_server
from gateway.config.current import Live
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import Urls
from gateway.store import StoreError, Vault
from gateway.upstream.credentials.bearers import OAuthBearer, PersonalSecretsOnly
from gateway.upstream.credentials.linked_accounts import Roster
from gateway.upstream.credentials.oauth_client import Provider
from gateway.upstream.credentials.requirements import Terms, terms_of
from gateway.upstream.credentials.storage import Storage

CONNECT_PAGES = "/connect/"


@dataclass(frozen=True)
class Credentials:
    secrets: Mapping[str, str] = field(repr=False)
    bearer: Bearer


@dataclass(frozen=True)
class Invitation:
    text: str
    """For the model to pass on. It holds the link."""
    url: str | None
    """None if this person cannot do the connecting."""


class Broker:
    def __init__(
        self,
        live: Live,
        environ: Mapping[str, str],
        urls: Urls,
        vault: Vault,
        roster: Roster,
        outbound: Outbound,
        key: bytes,
    ) -> None:
        self.terms: dict[str, Terms] = {}
        """Of the enabled servers that take, or may turn out to take, credentials from us."""
        self.roster, self.storage = roster, Storage(vault)
        self._live, self._environ, self._urls, self._outbound, self._key = live, environ, urls, outbound, key
        self._providers: dict[str, Provider] = {}

    def reconcile(self) -> None:
        """Follow the configuration."""
        self.terms = {}
        for server, entry in self._live.config.servers.items():
            try:
                if not entry.disabled and (
                    terms := terms_of(server, entry, expand_server(entry, self._environ))
                ):
                    self.terms[server] = terms
            except ExpansionError:
                continue  # the pool reports it
        self._providers = {s: kept for s, kept in self._providers.items() if kept.terms == self.terms.get(s)}

    def provider(self, terms: Terms) -> Provider:
        if (kept := self._providers.get(terms.server)) is None or kept.terms != terms:
            kept = self._providers[terms.server] = Provider(terms, self._urls, self.storage, self._outbound)
        return kept

    def is_connected(self, server: str, user: str) -> bool:
        return (terms := self.terms.get(server)) is not None and terms.key(user) in self.roster.rows

    async def credentials(self, terms: Terms, owner: str) -> Credentials:
        """For a connection of `owner`. Raises `UpstreamError`."""
        connected = terms.needs_nobody or terms.key(owner) in self.roster.rows
        if terms.must_connect and not connected:
            raise Unauthorized("it has not been connected")
        try:
            secrets = await self.personal_secrets(terms, owner)
        except StoreError:
            raise NotRun("its credentials cannot be read, because the database does not answer") from None
        if len(secrets) < len(terms.secret_names):
            raise Unauthorized("a personal secret is missing")
        if terms.oauth is None:
            return Credentials(secrets, PersonalSecretsOnly())
        return Credentials(
            secrets, OAuthBearer(self.provider(terms), owner, self.storage, connected=connected)
        )

    async def personal_secrets(self, terms: Terms, user: str) -> dict[str, str]:
        stored = await self.storage.get(terms.vault_name("secrets", user)) if terms.secret_names else None
        return {
            name: value for name, value in json.loads(stored or "{}").items() if name in terms.secret_names
        }

    def tag(self, server: str, user: str) -> str:
        """Says whom a link was made for, to us alone. It is no credential."""
        return hmac.new(self._key, json.dumps([server, user]).encode(), "sha256").hexdigest()[:16]

    def page(self, server: str) -> str:
        return self._urls.base + CONNECT_PAGES + quote(server, safe="")

    def invitation(self, server: str, user: User) -> Invitation:
        terms = self.terms.get(server)
        if terms and terms.is_for_everyone and not user.admin:
            return Invitation(f'The server "{server}" has to be connected by an admin of this gateway.', None)
        url = f"{self.page(server)}?for={self.tag(server, user.id)}"
        again = " again" if self.is_connected(server, user.id) else ""
        text = (
            f'The server "{server}" needs connecting{again}. Ask the user to open {url} and then try again.'
        )
        return Invitation(text, url)
