"""The steps by which a person connects a server, or disconnects it."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlsplit

from mcp.client.oauth import Challenge, OAuthError

from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.identity import GATEWAY, User
from gateway.config import OAuthConfig
from gateway.store import AccountKey, StoreError
from gateway.upstream.credentials.broker import Broker
from gateway.upstream.credentials.oauth_errors import explain
from gateway.upstream.requirements import AuthRequirements, digest
from gateway.upstream.stored import is_stored_place

MAX_SECRET_LENGTH = 4_096
_FLOW_SECONDS = 3_600
_REVOKED_AT_ONCE = 8
_NOT_REVOKED = "not revoked at the provider"


class LinkingFailed(Exception):
    """Linking or unlinking an account failed. The message is safe to show."""


@dataclass(frozen=True)
class ProviderLink:
    url: str = field(repr=False)
    host: str
    scopes: list[str]
    redirect_uri: str


class AccountLinking:
    """Links and unlinks accounts. The caller checks access. Raises `LinkingFailed` or `StoreError`."""

    def __init__(self, broker: Broker, record: Recorder) -> None:
        self._broker, self._storage, self._record = broker, broker.storage, record

    async def give_secrets(self, requirements: AuthRequirements, user: User, form: Mapping[str, str]) -> None:
        """Store the user's personal secrets. One that is left blank keeps its stored value."""
        secrets = await self._broker.personal_secrets(requirements, user.id)
        for name in requirements.secret_names:
            if not (value := form.get(name, "").strip() or secrets.get(name)):
                raise LinkingFailed(f"{name} is empty. Fill it in.")
            if not value.isprintable() or len(value) > MAX_SECRET_LENGTH:
                raise LinkingFailed(f"{name} must be one line of at most {MAX_SECRET_LENGTH:,} characters.")
            secrets[name] = value
        await self._storage.put(requirements.vault_name("secrets", user.id), json.dumps(secrets))
        if requirements.oauth is None or self._broker.has_credentials(requirements.server, user.id):
            await self._connected(requirements, user)

    async def begin(
        self, requirements: AuthRequirements, user: User, browser: str, *, register_anew: bool = False
    ) -> ProviderLink:
        oauth_client = self._broker.oauth_client(requirements)
        auth, challenge = oauth_client.auth(user.id), await self._challenge(requirements, user)
        with self._reporting(requirements.server, user, "connect"):
            if register_anew:
                await oauth_client.forget_registration((await auth.discover()).authorization_server.issuer)
            request = await auth.start_authorization(challenge, session_id=_session(user, browser))
        await self._storage.put(_flow_name(request.state), requirements.server, _FLOW_SECONDS)
        parts = urlsplit(request.url)
        asked = dict(parse_qsl(parts.query or parts.fragment.partition("?")[2]))
        scopes = asked.get("scope", "").split()
        return ProviderLink(request.url, parts.netloc, scopes, asked.get("redirect_uri", ""))

    async def _challenge(self, requirements: AuthRequirements, user: User) -> Challenge | None:
        """The server's last OAuth challenge to this user, or else to the gateway when it was listing."""
        for owner in (user.id, GATEWAY):
            if kept := await self._storage.get(requirements.vault_name("challenge", owner)):
                return Challenge.model_validate_json(kept)
        return None

    async def server_of(self, state: str) -> str | None:
        """The server that the OAuth flow with this `state` was begun for."""
        return await self._storage.get(_flow_name(state))

    async def finish(self, requirements: AuthRequirements, user: User, browser: str, callback: str) -> None:
        with self._reporting(requirements.server, user, "connect"):
            result = await self._broker.oauth_client(requirements).app.finish_authorization(
                callback, user_id=requirements.key(user.id).holder, session_id=_session(user, browser)
            )
        if not result.repeated:
            await self._storage.put(requirements.vault_name("challenge", user.id), None)
            await self._connected(requirements, user)

    async def disconnect(self, requirements: AuthRequirements, user: User) -> tuple[bool, bool]:
        """Unlink the account. Returns whether it was linked, and whether the provider revoked its tokens."""
        with self._reporting(requirements.server, user, "disconnect"):
            was_connected, revoked = await self._unlink(requirements, user.id)
        if was_connected:
            self._audit(requirements.server, user, "disconnect", "ok", _revocation(requirements, revoked))
        return was_connected, revoked

    async def _unlink(self, requirements: AuthRequirements, user: str) -> tuple[bool, bool]:
        was_connected = await self._broker.accounts.remove(requirements.key(user))
        for kind in ("secrets", "challenge", "url"):
            await self._storage.put(requirements.vault_name(kind, user), None)
        if requirements.oauth is None:
            return was_connected, False
        return was_connected, await self._broker.oauth_client(requirements).auth(user).delete_tokens()

    async def disconnect_everybody(self, server: str, last: AuthRequirements | None, admin: User) -> bool:
        """Unlink every account of a stored server that has been removed, whose requirements were `last`.

        Returns whether all tokens were revoked. Failures are audited, and not raised.
        """
        turns, rows = asyncio.Semaphore(_REVOKED_AT_ONCE), self._broker.accounts.rows
        keys = [key for key in rows if key.server == server and is_stored_place(key.place)]

        async def unlink(key: AccountKey) -> bool:
            record = AuditRecord("admin", "disconnect", "ok", server=server, target=key.holder).by(admin)
            try:
                async with turns:
                    requirements = await self._former_requirements(key, last)
                    _, revoked = await self._unlink(requirements, key.holder)
                record.detail = _revocation(requirements, revoked)
            except (OAuthError, StoreError):
                record.outcome, record.detail = "error", _NOT_REVOKED
            self._record(record)
            return record.detail != _NOT_REVOKED

        if last and last.is_machine_grant:  # which has tokens, but no linked account
            with suppress(OAuthError, StoreError):
                await self._unlink(last, GATEWAY)
        return all(await asyncio.gather(*map(unlink, keys)))

    async def disconnect_own(self, server: str, user: User) -> tuple[bool, bool]:
        """Like `disconnect`, for all of the user's accounts under this server name, former addresses too."""
        await self._broker.accounts.catch_up()
        keys = [key for key in self._broker.accounts.rows if (key.holder, key.server) == (user.id, server)]
        outcomes = [await self.disconnect(await self._former_requirements(key), user) for key in keys]
        return bool(outcomes), bool(outcomes) and all(revoked for _, revoked in outcomes)

    async def _former_requirements(
        self, key: AccountKey, last: AuthRequirements | None = None
    ) -> AuthRequirements:
        if (now := last or self._broker.requirements(key.server)) and now.address_digest == key.place:
            return now
        then = AuthRequirements(key.server, "", (), None, False, False, key.place)
        url = await self._storage.get(then.vault_name("url", key.holder))
        return replace(then, url=url, oauth=OAuthConfig()) if url else then

    async def _connected(self, requirements: AuthRequirements, user: User) -> None:
        if requirements.oauth:  # the SDK files tokens by URL, so deleting them needs it after it has changed
            await self._storage.put(requirements.vault_name("url", user.id), requirements.url)
        await self._broker.accounts.add(requirements.key(user.id), user.id)
        detail = "for everyone" if requirements.is_for_everyone else None
        self._audit(requirements.server, user, "connect", "ok", detail)

    @contextmanager
    def _reporting(self, server: str, user: User, action: str) -> Iterator[None]:
        try:
            yield
        except OAuthError as error:
            self._audit(server, user, action, "error", error.error_code or error.reason)
            raise LinkingFailed(f"Could not {action} {server}: {explain(error).rstrip('.')}.") from None

    def _audit(self, server: str, user: User, action: str, outcome: Outcome, detail: str | None) -> None:
        self._record(AuditRecord("sign-in", action, outcome, server=server, detail=detail).by(user))


def _revocation(requirements: AuthRequirements, revoked: bool) -> str | None:
    return "revoked at the provider" if revoked else _NOT_REVOKED if requirements.oauth else None


def _session(user: User, browser: str) -> str:
    """The flow's session id. It names the user, since all admins share the holder of a shared account."""
    return f"{browser} {user.id}"


def _flow_name(state: str) -> str:
    return f"flow/{digest(state)}"
