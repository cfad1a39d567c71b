"""The two implementations of `Bearer`: they supply a connection's token, and handle a 401 or a 403."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError, OAuthUnavailableError, Tokens

from adapters.protocol.errors import NotRun, Unauthorized
from gateway.access.identity import GATEWAY
from gateway.store import StoreError
from gateway.upstream.credentials.oauth_client import UpstreamOAuthClient
from gateway.upstream.credentials.oauth_errors import explain
from gateway.upstream.credentials.storage import Storage

_CHALLENGE_SECONDS = 24 * 3600
_FORBIDDEN = "it does not allow this to the account that is connected (HTTP 403)"


class PersonalSecretsOnly:
    """The `Bearer` for a server without OAuth. It has no token, since the secret is in the headers."""

    async def token(self) -> None:
        return None

    async def replacement(self, token: str | None, status: int, challenge: str, *, last: bool) -> None:
        if status == 401:
            raise Unauthorized("it refused your secret")
        raise NotRun(_FORBIDDEN)


class OAuthBearer:
    """The `Bearer` for OAuth. It keeps the token in memory until it is about to expire."""

    def __init__(
        self, oauth_client: UpstreamOAuthClient, user: str, storage: Storage, *, connected: bool
    ) -> None:
        self._requirements, self._auth = oauth_client.requirements, oauth_client.auth(user)
        self._user, self._storage, self._connected = user, storage, connected
        self._tokens: Tokens | None = None
        self._kept_challenge: Challenge | None = None

    async def token(self) -> str | None:
        if not self._connected:
            return None
        if self._tokens and not self._tokens.expires_soon:
            return self._tokens.access_token
        return await self._fetch()

    async def _fetch(self, rejected: str | None = None, challenge: Challenge | None = None) -> str:
        self._tokens = None
        with _as_upstream_error():
            token = await self._auth.get_access_token(rejected_token=rejected, challenge=challenge)
            tokens = await self._auth.get_tokens()
        ceiling = self._requirements.oauth and self._requirements.oauth.scopes
        if tokens and ceiling is not None and not set(tokens.requested_scopes) <= set(ceiling):
            raise Unauthorized("its grant has scopes that are no longer allowed")
        self._tokens = tokens
        return token

    async def replacement(self, token: str | None, status: int, challenge: str, *, last: bool) -> str | None:
        refusal = httpx2.Response(status, headers={b"www-authenticate": challenge.encode(errors="replace")})
        if (asked := Challenge.from_response(refusal, self._requirements.url)) is None:
            if token:
                raise NotRun(_FORBIDDEN)
            return None
        self._raise_if_linking_cannot_help(asked, last=last)
        try:
            if last or not self._connected:
                raise Unauthorized("it wants a token")
            return await self._fetch(token, asked)
        except Unauthorized:
            await self._save_challenge(asked)
            raise

    def _raise_if_linking_cannot_help(self, asked: Challenge, *, last: bool) -> None:
        requirements = self._requirements
        assert requirements.oauth is not None
        if requirements.oauth_on_401 and requirements.shared_connection and self._user == GATEWAY:
            raise NotRun(
                'it wants each person to sign in, but its "isolation" is "shared". Remove that, or let '
                'everybody act as one account with "oauth": {"shared": true}'
            )
        ceiling = requirements.oauth.scopes
        if asked.insufficient_scope and ceiling is not None and (over := set(asked.scopes) - set(ceiling)):
            names = " ".join(sorted(over))
            raise NotRun(f'it wants scopes that its "oauth.scopes" do not allow: {names:.200}')
        if requirements.is_machine_grant and last:
            raise NotRun("it refuses the tokens that its provider issues to the gateway")

    async def _save_challenge(self, challenge: Challenge) -> None:
        """Store the challenge for the connect page, which would otherwise ask for the same scopes again."""
        if challenge != self._kept_challenge:
            name = self._requirements.vault_name("challenge", self._user)
            with suppress(StoreError):
                await self._storage.put(name, challenge.model_dump_json(), _CHALLENGE_SECONDS)
                self._kept_challenge = challenge


@contextmanager
def _as_upstream_error() -> Iterator[None]:
    try:
        yield
    except AuthorizationRequiredError:
        raise Unauthorized("its grant has ended") from None
    except OAuthUnavailableError as error:
        text = f"no token can be had just now, and there is no need to connect again: {explain(error)}"
        raise NotRun(text) from None
    except OAuthError as error:
        raise NotRun(f"no token can be had: {explain(error)}") from None
