"""What all identity providers have in common: the steps of a sign-in and of a recheck, and their failures."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.integrations.base_client import OAuthError
from authlib.integrations.starlette_client import OAuth

from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity.admission import Profile
from gateway.config import AuthConfig, GitHubConfig, OidcConfig
from gateway.infra.web.safe_fetch import FetchRefused, Outbound

Client = Any
"""An authlib OAuth client."""

RecheckToken = JsonObject
"""What a provider needs to be asked about a person again. It holds a secret, and is a stored format."""

IsPrepared = Callable[[str], Awaitable[bool]]
"""A function that says whether an account waits to be claimed by this email address."""

# Not access_denied, with which Auth0 answers a wrong client secret.
_REFUSALS_OF_A_PERSON = ("invalid_grant", "interaction_required", "bad_refresh_token")
_REFUSALS_OF_OFFLINE_ACCESS = ("invalid_scope", "unauthorized_client", "not_allowed")


class SignInFailed(Exception):
    """A sign-in or a recheck at a provider failed. The message is safe to show and to log."""


class Refused(SignInFailed):
    """The provider answered, and does not vouch for this person. Any other failure is an outage."""


class Cancelled(SignInFailed):
    """The person, or the provider's own policy, said no on the provider's page."""


class OfflineRefused(SignInFailed):
    """The provider does not grant the gateway offline access. A sign-in without it may work."""


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    name: str
    """The suggested name for a new account."""
    profile: Profile


def _error_code(code: object) -> str:
    """Return a provider's error code if it looks like one. Free text from a provider is never shown."""
    return code if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,60}", code) else "an error"


def _cause_of(error: Exception) -> str:
    """Describe the error without a library's own message, which can quote a token."""
    if isinstance(error, FetchRefused):
        return str(error)
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP {error.response.status_code} from {error.request.url.host}"
    return _error_code(error.error) if isinstance(error, OAuthError) else type(error).__name__


def _check_offline_access(error_code: str, kept: Mapping[str, str]) -> None:
    if "offline" in kept and error_code in _REFUSALS_OF_OFFLINE_ACCESS:
        raise OfflineRefused(f"The provider refused offline access ({error_code}).") from None


class IdentityProvider(ABC):
    """authlib makes the requests and checks ID tokens. The caller keeps all state between the steps."""

    def __init__(
        self, label: str, config: OidcConfig | GitHubConfig, auth: AuthConfig, outbound: Outbound
    ) -> None:
        self.label, self.issuer = label, config.issuer
        self._config, self._auth, self._outbound = config, auth, outbound

    async def begin(
        self, callback: str, state: str, *, offline: bool, other_account: bool
    ) -> tuple[str, dict[str, str]]:
        """Return the URL to send the browser to, and the values that `finish` needs."""
        with self._explaining_failures("Signing in"):
            client = await self._new_client()
            for_offline = self._offline_parameters(client) if offline else {}
            prompts = [for_offline.get("prompt"), other_account and self._account_prompt(client)]
            asked = {**for_offline, "prompt": " ".join(prompt for prompt in prompts if prompt)}
            started = await client.create_authorization_url(
                callback, state=state, **{name: value for name, value in asked.items() if value}
            )
        kept = {key: started[key] for key in ("code_verifier", "nonce") if key in started}
        return started["url"], kept | ({"offline": "asked"} if for_offline else {})

    async def finish(
        self, callback: str, query: Mapping[str, str], kept: Mapping[str, str], is_prepared: IsPrepared
    ) -> tuple[Person, RecheckToken | None]:
        with self._explaining_failures("Signing in"):
            client = await self._new_client()
            promised = client.server_metadata.get("authorization_response_iss_parameter_supported") is True
            # Check the issuer before reading anything else (RFC 9207). authlib does not.
            if query.get("iss", None if promised else self.issuer) != self.issuer:
                raise SignInFailed("The answer did not come from the provider that was asked.")
            if "error" in query or "code" not in query:
                code = _error_code(query.get("error"))
                if code == "access_denied":
                    raise Cancelled("The sign-in was cancelled or denied at the identity provider.")
                _check_offline_access(code, kept)
                raise SignInFailed(f"The provider answered with {code}.")
            verifier = kept["code_verifier"]
            try:
                token = await client.fetch_access_token(callback, code=query["code"], code_verifier=verifier)
            except OAuthError as error:
                _check_offline_access(_error_code(error.error), kept)  # Keycloak objects only now
                raise
            return await self._signed_in(client, token, kept, is_prepared)

    async def recheck(
        self, subject: str, held: RecheckToken, keep: Callable[[RecheckToken], Awaitable[None]]
    ) -> Profile | None:
        """Ask about a person again. None means that they are still there, but their profile was not sent.

        A rotated refresh token goes to `keep` at once, since the old one is spent whatever fails later.
        """
        with self._explaining_failures("The recheck"):
            client, token = await self._new_client(), held
            if "refresh_token" in held:
                token = await self._refreshed(client, held["refresh_token"])
                if (rotated := token.get("refresh_token")) and rotated != held["refresh_token"]:
                    await keep({**held, "refresh_token": rotated})
            if (person := await self._rechecked(client, token, held)) and person.subject != subject:
                raise Refused("The provider answered about another person.")
            return person.profile if person else None

    async def _refreshed(self, client: Client, refresh_token: str) -> JsonObject:
        try:
            # With no scope, the new token has all that was granted, which may be less than was asked for.
            return dict(
                await client.fetch_access_token(
                    grant_type="refresh_token", refresh_token=refresh_token, scope=None
                )
            )
        except OAuthError as error:
            if error.error in _REFUSALS_OF_A_PERSON:
                raise Refused(f"The provider no longer accepts their sign-in ({error.error}).") from None
            raise

    @abstractmethod
    async def _new_client(self) -> Client:
        """Make a client for one step. A reused one would cache the provider's metadata and keys forever."""

    def _offline_parameters(self, client: Client) -> dict[str, str]:
        """Return the parameters that make the provider issue a token for rechecks, if it needs any."""
        return {}

    def _account_prompt(self, client: Client) -> str:
        """Return the `prompt` that lets a person use another account than the one they are signed in to."""
        return "select_account"

    @abstractmethod
    async def _signed_in(
        self, client: Client, token: JsonObject, kept: Mapping[str, str], is_prepared: IsPrepared
    ) -> tuple[Person, RecheckToken | None]: ...

    @abstractmethod
    async def _rechecked(self, client: Client, token: JsonObject, held: RecheckToken) -> Person | None: ...

    @contextmanager
    def _explaining_failures(self, work: str) -> Iterator[None]:
        """Turn any exception into `SignInFailed`."""
        try:
            yield
        except SignInFailed:
            raise
        except Exception as error:
            raise SignInFailed(f"{work} with {self.label} failed ({_cause_of(error)}).") from None

    def _client_for(self, scopes: Iterable[str], **settings: Any) -> Client:
        return OAuth().register(
            "provider",
            client_id=self._config.client_id,
            client_secret=self._config.client_secret,
            client_kwargs={
                "scope": " ".join(dict.fromkeys(scopes)),
                "code_challenge_method": "S256",
                "transport": self._outbound.transport(self.issuer),
                "trust_env": False,
            },
            **settings,
        )


def send_secret_in_form(client: Client) -> None:
    client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
