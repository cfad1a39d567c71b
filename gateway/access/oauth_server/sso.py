"""Single sign-on through an OpenID Connect provider or GitHub."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeGuard

import httpx2
from authlib.integrations.base_client import MismatchingIssuerError, OAuthError
from authlib.integrations.starlette_client import OAuth

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.access.identity.admission import Profile
from gateway.config import AuthConfig, GitHubConfig, OidcConfig
from gateway.config.values import secure_url
from gateway.infra.web.safe_fetch import FetchRefused, Outbound

logger = logging.getLogger(__name__)

_GOOGLE = "https://accounts.google.com"
_MAX_GITHUB_PAGES = 50

_Client = Any
"""An authlib OAuth client."""


class SignInFailed(Exception):
    """A sign-in at a provider failed. The message is safe to show and to log."""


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


class IdentityProvider(ABC):
    """A sign-in in two steps. authlib makes the requests and checks the ID token; the caller keeps state."""

    def __init__(self, label: str, config: OidcConfig | GitHubConfig, outbound: Outbound) -> None:
        self.label, self.issuer = label, config.issuer
        self._config, self._outbound = config, outbound

    async def begin(self, callback: str, state: str) -> tuple[str, dict[str, str]]:
        """Return the URL to send the browser to, and the values that `finish` needs."""
        with self._explaining_failures():
            client = await self._new_client()
            started = await client.create_authorization_url(callback, state=state)
        return started["url"], {key: started[key] for key in ("code_verifier", "nonce") if key in started}

    async def finish(self, callback: str, query: Mapping[str, str], kept: Mapping[str, str]) -> Person:
        with self._explaining_failures():
            client = await self._new_client()
            promised = client.server_metadata.get("authorization_response_iss_parameter_supported") is True
            # Check the issuer before reading anything else (RFC 9207). authlib does not.
            if query.get("iss", None if promised else self.issuer) != self.issuer:
                raise SignInFailed("The answer did not come from the provider that was asked.")
            if "error" in query or "code" not in query:
                raise SignInFailed(f"The provider answered with {_error_code(query.get('error'))}.")
            verifier = kept["code_verifier"]
            token = await client.fetch_access_token(callback, code=query["code"], code_verifier=verifier)
            return await self._person(client, token, kept)

    @abstractmethod
    async def _new_client(self) -> _Client:
        """Make a client for one step. A reused one would cache the provider's metadata and keys forever."""

    @abstractmethod
    async def _person(self, client: _Client, token: JsonObject, kept: Mapping[str, str]) -> Person: ...

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Turn any exception into `SignInFailed`."""
        try:
            yield
        except SignInFailed:
            raise
        except Exception as error:
            why = _cause_of(error)
            logger.warning("Signing in with %s failed: %s", self.issuer, why)
            raise SignInFailed(f"Signing in with {self.label} failed ({why}). Tell your admin.") from None

    def _client_for(self, scopes: Iterable[str], **settings: Any) -> _Client:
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


def _send_secret_in_form(client: _Client) -> None:
    client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"


class Oidc(IdentityProvider):
    _config: OidcConfig

    async def _new_client(self) -> _Client:
        url = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        scopes = ("openid", *self._config.scopes)
        client = self._client_for(scopes, issuer=self.issuer, server_metadata_url=url)
        try:
            metadata = await client.load_server_metadata()
        except MismatchingIssuerError:
            text = "auth.oidc.issuer is not exactly the issuer in the provider's metadata. Tell your admin."
            raise SignInFailed(text) from None
        try:
            secure_url(str(metadata.get("authorization_endpoint")))
        except ValueError:
            raise SignInFailed(
                "The provider names no https authorization_endpoint. Tell your admin."
            ) from None
        methods = metadata.get("token_endpoint_auth_methods_supported") or ()
        if (
            self._config.client_secret
            and "client_secret_post" in methods
            and "client_secret_basic" not in methods
        ):
            _send_secret_in_form(client)
        return client

    async def _person(self, client: _Client, token: JsonObject, kept: Mapping[str, str]) -> Person:
        options = {"iss": {"essential": True, "values": id_token_issuers(self.issuer)}}
        claims = await client.parse_id_token(token, nonce=kept["nonce"], claims_options=options)
        if claims is None:
            raise SignInFailed("The provider sent no ID token.")
        groups_claim = self._config.groups_claim
        # Okta's ID tokens have the email, but only its UserInfo says that it is verified.
        lacking = any(claim_at(claims, name) is None for name in ("email", "email_verified", groups_claim))
        if lacking and "userinfo_endpoint" in client.server_metadata:
            # authlib checks that the UserInfo has the ID token's subject.
            userinfo = await client.userinfo(token={**token, "userinfo": claims})
            claims = merged_claims(claims, userinfo, groups_claim)
        return person_from_claims(self.issuer, claims, groups_claim)


def id_token_issuers(issuer: str) -> list[str]:
    """Return the accepted values of `iss`. Google documents its own with and without the scheme."""
    return [issuer, issuer.removeprefix("https://")] if issuer == _GOOGLE else [issuer]


def merged_claims(id_token: JsonObject, userinfo: JsonObject, groups_claim: str) -> JsonObject:
    """Merge UserInfo under the ID token's claims. An email is verified only by a source that gave it."""
    claims = {**userinfo, **id_token}
    if claim_at(id_token, groups_claim) is None:
        claims[groups_claim] = claim_at(userinfo, groups_claim)  # the ID token may hold part of the path
    sources = [source for source in (id_token, userinfo) if source.get("email") == claims.get("email")]
    verified = next((source["email_verified"] for source in sources if "email_verified" in source), False)
    return {**claims, "email_verified": verified}


def claim_at(claims: JsonObject, name: str) -> object:
    """Look up a claim by its whole name, which may be a URL, or by a dotted path like realm_access.roles."""
    *path, last = name.split(".")
    return claims[name] if name in claims else object_at(claims, *path).get(last)


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value) and value.isprintable()


def _groups_in(claims: JsonObject, name: str) -> list[str]:
    """Return the groups. Refuses an omitted or malformed list, which would let a person escape deny rules."""
    if (groups := claim_at(claims, name)) is None:
        if name in object_at(claims, "_claim_names") or (name == "groups" and claims.get("hasgroups")):
            raise SignInFailed(
                "The provider left out your groups because they are too many. Tell your admin."
            )
        return []
    listed: list[Any] = groups if isinstance(groups, list) else [groups]
    if not all(isinstance(group, str) for group in listed):
        raise SignInFailed(
            "The claim that auth.oidc.groupsClaim names is not a list of names. Tell your admin."
        )
    return sorted(set(listed))


def person_from_claims(issuer: str, claims: JsonObject, groups_claim: str) -> Person:
    subject, email = claims.get("sub"), claims.get("email")
    if not _is_text(subject):
        raise SignInFailed("The provider did not say who signed in.")
    is_verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
    verified = [email] if _is_text(email) and "@" in email and is_verified else []
    domains = [address.rpartition("@")[2] for address in verified]
    if issuer == _GOOGLE and not claims.get("hd"):
        domains = []  # a private Google account keeps its work address after its owner has left
    name = next(filter(_is_text, (*verified, claims.get("preferred_username"))), subject)
    return Person(issuer, subject, name, Profile(verified, domains, [], _groups_in(claims, groups_claim)))


def github_api(site: str) -> str:
    host = site.rstrip("/").partition("://")[2].lower()
    hosted = host == "github.com" or host.endswith(".ghe.com")
    return f"https://api.{host}" if hosted else f"{site.rstrip('/')}/api/v3"


class GitHub(IdentityProvider):
    _config: GitHubConfig

    async def _new_client(self) -> _Client:
        client = self._client_for(
            ["read:org"],
            authorize_url=f"{self.issuer}/authorize",
            access_token_url=f"{self.issuer}/access_token",
            api_base_url=f"{github_api(self._config.url)}/",
        )
        _send_secret_in_form(client)
        return client

    async def _person(self, client: _Client, token: JsonObject, kept: Mapping[str, str]) -> Person:
        user = (await self._get(client, token, "user")).json()
        memberships = await self._all(client, token, "user/memberships/orgs")
        # An invitation that has not been accepted is listed too.
        organizations = [m["organization"]["login"].lower() for m in memberships if m["state"] == "active"]
        teams = await self._all(client, token, "user/teams")
        groups = [f"{team['organization']['login']}/{team['slug']}".lower() for team in teams]
        profile = Profile([user["login"]], [], sorted(organizations), sorted(groups))
        return Person(self.issuer, str(int(user["id"])), user["login"], profile)

    async def _all(self, client: _Client, token: JsonObject, path: str) -> list[JsonObject]:
        entries: list[JsonObject] = []
        for page in range(1, _MAX_GITHUB_PAGES + 1):
            response = await self._get(client, token, f"{path}?per_page=100&page={page}")
            if not isinstance(listed := response.json(), list):
                raise SignInFailed("GitHub did not answer with a list. Tell your admin.")
            entries += listed
            if "next" not in response.links:
                return entries
        raise SignInFailed("You are in too many teams for the gateway to read them all.")

    async def _get(self, client: _Client, token: JsonObject, path: str) -> Any:
        response = await client.get(path, token=token, headers={"accept": "application/vnd.github+json"})
        return response.raise_for_status()


def providers_for(auth: AuthConfig, outbound: Outbound) -> dict[str, IdentityProvider]:
    """Return the providers by callback name. Each has its own callback, which prevents mix-up attacks."""
    providers: dict[str, IdentityProvider] = {}
    if auth.oidc:
        providers["oidc"] = Oidc(auth.oidc.label, auth.oidc, outbound)
    if auth.github:
        providers["github"] = GitHub("GitHub", auth.github, outbound)
    return providers
