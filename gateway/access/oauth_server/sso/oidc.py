"""An OpenID Connect provider."""

from collections.abc import Mapping

from authlib.integrations.base_client import MismatchingIssuerError

from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity.admission import admits
from gateway.access.oauth_server.sso.claims import (
    GOOGLE,
    claim_at,
    id_token_issuers,
    merged_claims,
    person_from_claims,
)
from gateway.access.oauth_server.sso.provider import (
    Client,
    IdentityProvider,
    IsPrepared,
    Person,
    RecheckToken,
    SignInFailed,
    send_secret_in_form,
)
from gateway.config import OidcConfig
from gateway.config.values import secure_url

_OFFLINE = "offline_access"
_SHORTEST_REFRESH_SECONDS = 86_400


def _is_entra(client: Client) -> bool:
    """Entra has a host for each cloud and kind of tenant, so it is known by a field of its metadata."""
    return "tenant_region_scope" in client.server_metadata


def _has_useful_userinfo(client: Client) -> bool:
    """Entra's UserInfo has neither groups nor `email_verified`."""
    return "userinfo_endpoint" in client.server_metadata and not _is_entra(client)


def _lasting_refresh_token(token: JsonObject) -> str | None:
    """Without offline access, Keycloak's ends with the browser's session, which would read as a refusal."""
    seconds = token.get("refresh_expires_in")
    is_brief = isinstance(seconds, int) and 0 < seconds < _SHORTEST_REFRESH_SECONDS
    return None if is_brief else token.get("refresh_token")


class Oidc(IdentityProvider):
    _config: OidcConfig

    async def _new_client(self) -> Client:
        url = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        scopes = ("openid", *self._config.scopes)
        client = self._client_for(scopes, issuer=self.issuer, server_metadata_url=url)
        try:
            metadata = await client.load_server_metadata()
        except MismatchingIssuerError:
            text = "auth.oidc.issuer is not exactly the issuer in the provider's metadata."
            raise SignInFailed(text) from None
        try:
            secure_url(str(metadata.get("authorization_endpoint")))
        except ValueError:
            raise SignInFailed("The provider names no https authorization_endpoint.") from None
        methods = metadata.get("token_endpoint_auth_methods_supported") or ()
        if (
            self._config.client_secret
            and "client_secret_post" in methods
            and "client_secret_basic" not in methods
        ):
            send_secret_in_form(client)
        return client

    def _offline_parameters(self, client: Client) -> dict[str, str]:
        if self.issuer == GOOGLE:
            return {"access_type": "offline", "prompt": "consent"}
        if _OFFLINE not in (*self._config.scopes, *(client.server_metadata.get("scopes_supported") or ())):
            return {}
        scope = " ".join(dict.fromkeys(("openid", *self._config.scopes, _OFFLINE)))
        # OpenID Connect requires the prompt. At Entra it stops everybody who may not consent for themselves.
        return {"scope": scope} if _is_entra(client) else {"scope": scope, "prompt": "consent"}

    def _account_prompt(self, client: Client) -> str:
        """Every provider must support `login`, and some refuse a prompt that they do not know."""
        is_listed = "select_account" in (client.server_metadata.get("prompt_values_supported") or ())
        return "select_account" if is_listed or self.issuer == GOOGLE or _is_entra(client) else "login"

    async def _signed_in(
        self, client: Client, token: JsonObject, kept: Mapping[str, str], is_prepared: IsPrepared
    ) -> tuple[Person, RecheckToken | None]:
        if (claims := await self._id_token_in(client, token, kept["nonce"])) is None:
            raise SignInFailed("The provider sent no ID token.")
        email = claims.get("email")
        may_claim = "email_verified" not in claims and isinstance(email, str) and await is_prepared(email)
        person = await self._person(client, token, claims, needs_userinfo=may_claim)
        if not (refresh_token := _lasting_refresh_token(token)):
            return person, None
        has_groups = claim_at(claims, self._config.groups_claim) is not None
        return person, {"refresh_token": refresh_token, "groups_in_id_token": has_groups}

    async def _rechecked(self, client: Client, token: JsonObject, held: RecheckToken) -> Person | None:
        if (claims := await self._id_token_in(client, token, None)) is not None:
            return await self._person(client, token, claims)
        # A refresh need not bring an ID token.
        if not _has_useful_userinfo(client):
            return None
        userinfo, groups_claim = await client.userinfo(token=token), self._config.groups_claim
        if held["groups_in_id_token"] and claim_at(userinfo, groups_claim) is None:
            return None  # its silence on groups says nothing
        return person_from_claims(self.issuer, userinfo, groups_claim)

    async def _id_token_in(self, client: Client, token: JsonObject, nonce: str | None) -> JsonObject | None:
        options = {"iss": {"essential": True, "values": id_token_issuers(self.issuer)}}
        claims: JsonObject | None = await client.parse_id_token(token, nonce=nonce, claims_options=options)
        return claims

    async def _person(
        self, client: Client, token: JsonObject, claims: JsonObject, *, needs_userinfo: bool = False
    ) -> Person:
        groups_claim = self._config.groups_claim
        if _has_useful_userinfo(client) and (needs_userinfo or not self._suffice(claims)):
            # authlib checks that the UserInfo has the ID token's subject.
            userinfo = await client.userinfo(token={**token, "userinfo": claims})
            claims = merged_claims(claims, userinfo, groups_claim)
        return person_from_claims(self.issuer, claims, groups_claim)

    def _suffice(self, claims: JsonObject) -> bool:
        """Whether an ID token's claims settle both a person's groups and whether they are admitted."""
        if claim_at(claims, self._config.groups_claim) is None:
            return False
        person = person_from_claims(self.issuer, claims, self._config.groups_claim)
        # Okta's ID tokens have the email, but only its UserInfo says that it is verified.
        has_address = all(claims.get(name) is not None for name in ("email", "email_verified"))
        return has_address or admits(self._auth, self.issuer, person.subject, person.profile)
