"""Gives a person who signed in at a provider their account, and keeps the token for rechecking them."""

import json
import re
import time
from dataclasses import asdict
from functools import partial

from gateway.access.identity import Authenticator
from gateway.access.identity.admission import Profile, admits, why_not_listed, why_shut_out
from gateway.access.oauth_server.sso.github import GitHub
from gateway.access.oauth_server.sso.oidc import Oidc
from gateway.access.oauth_server.sso.provider import IdentityProvider, Person, RecheckToken
from gateway.config import AuthConfig
from gateway.config.current import CurrentConfig
from gateway.infra.web.safe_fetch import Outbound
from gateway.store import Store, Vault
from gateway.store.users import Admits


def token_name(user: str) -> str:
    """Return the name in the vault of the token with which a person is rechecked."""
    return f"identity/{user}"


def admission_of(auth: AuthConfig, issuer: str, subject: str) -> Admits:
    return lambda profile: admits(auth, issuer, subject, Profile(**profile))


class SingleSignOn:
    def __init__(
        self,
        current: CurrentConfig,
        store: Store,
        vault: Vault,
        authenticator: Authenticator,
        outbound: Outbound,
    ) -> None:
        self._current, self._store, self._vault = current, store, vault
        self._authenticator, self._outbound = authenticator, outbound

    def providers(self) -> dict[str, IdentityProvider]:
        """Return the providers by callback name. Each has its own callback, which prevents mix-up attacks."""
        auth = self._current.config.auth
        providers: dict[str, IdentityProvider] = {}
        if auth.oidc:
            providers["oidc"] = Oidc(auth.oidc.label, auth.oidc, auth, self._outbound)
        if auth.github:
            providers["github"] = GitHub("GitHub", auth.github, auth, self._outbound)
        return providers

    async def is_prepared(self, address: str) -> bool:
        is_prepared = self._store.users.is_prepared
        return address.isprintable() and await self._store.reading.run(is_prepared, address)

    async def enter(self, person: Person, token: RecheckToken | None) -> tuple[str | None, str | None]:
        """Return the name of the person's account, if any, and why they may not enter, if so.

        A refused person gets no account. An existing one takes the new profile, and so loses its access.
        """
        entry = await self._store.writing.run(partial(self._enter, person, token), owner=person.name)
        await self._authenticator.catch_up()  # their groups may have changed
        return entry

    def _enter(self, person: Person, token: RecheckToken | None) -> tuple[str | None, str | None]:
        auth, profile = self._current.config.auth, person.profile
        refusal = why_not_listed(auth, person.issuer, person.subject, profile)
        name = re.sub(r"^\W+", "", re.sub(r"[^\w.@+-]", "_", person.name))[:100] or "user"
        is_rechecked = token is not None and auth.recheck_interval > 0
        account = self._store.users.signed_in(
            person.issuer,
            person.subject,
            asdict(profile),
            None if refusal else name,
            # Only an address that counts for `domains` is known to be theirs today.
            address=profile.names[0] if profile.domains else None,
            admits=admission_of(auth, person.issuer, person.subject),
            recheck_due=time.time() + auth.recheck_interval / 1000 if is_rechecked else None,
        )
        if account is None:
            return None, refusal
        if is_rechecked and account.subject is not None:
            self._vault.put(token_name(account.name), json.dumps(token))
        return account.name, why_shut_out(auth, account)
