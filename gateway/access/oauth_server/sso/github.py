"""GitHub as an identity provider. It has no ID tokens, so its API says who a person is."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity.admission import Profile
from gateway.access.oauth_server.sso.provider import (
    Client,
    IdentityProvider,
    IsPrepared,
    Person,
    RecheckToken,
    Refused,
    SignInFailed,
    send_secret_in_form,
)
from gateway.config import GitHubConfig

_MAX_PAGES = 50
_MAX_PARENTS = 200

_TOO_MANY = "The account is in too many teams for the gateway to read them all."


def github_api(site: str) -> str:
    host = site.rstrip("/").partition("://")[2].lower()
    hosted = host == "github.com" or host.endswith(".ghe.com")
    return f"https://api.{host}" if hosted else f"{site.rstrip('/')}/api/v3"


class GitHub(IdentityProvider):
    _config: GitHubConfig

    async def _new_client(self) -> Client:
        client = self._client_for(
            ["read:org"],
            authorize_url=f"{self.issuer}/authorize",
            access_token_url=f"{self.issuer}/access_token",
            api_base_url=f"{github_api(self._config.url)}/",
        )
        send_secret_in_form(client)
        return client

    async def _signed_in(
        self, client: Client, token: JsonObject, kept: Mapping[str, str], is_prepared: IsPrepared
    ) -> tuple[Person, RecheckToken]:
        # A token lasts, unless it comes with a refresh token.
        lasting = "refresh_token" if token.get("refresh_token") else "access_token"
        return await self._person(client, token), {lasting: token[lasting]}

    async def _rechecked(self, client: Client, token: JsonObject, held: RecheckToken) -> Person:
        return await self._person(client, {"token_type": "bearer", **token})

    async def _person(self, client: Client, token: JsonObject) -> Person:
        user = (await self._get(client, token, "user")).json()
        memberships = await self._all(client, token, "user/memberships/orgs")
        # An invitation that has not been accepted is listed too.
        organizations = [m["organization"]["login"].lower() for m in memberships if m["state"] == "active"]
        profile = Profile([user["login"]], [], sorted(organizations), await self._teams(client, token))
        return Person(self.issuer, str(int(user["id"])), user["login"], profile)

    async def _teams(self, client: Client, token: JsonObject) -> list[str]:
        """Return the person's teams and all teams above them, whose members they are too."""
        listed = await self._all(client, token, "user/teams")
        teams = [(team["organization"]["login"], team) for team in listed]
        names = {f"{organization}/{team['slug']}".lower() for organization, team in teams}
        for organization, team in teams:  # grows, as parents are found
            parent = team.get("parent")
            if parent and (name := f"{organization}/{parent['slug']}".lower()) not in names:
                if len(teams) - len(listed) >= _MAX_PARENTS:
                    raise Refused(_TOO_MANY)
                if "parent" not in parent:  # a list describes only one level
                    path = f"orgs/{quote(organization, safe='')}/teams/{quote(parent['slug'], safe='')}"
                    parent = (await self._get(client, token, path)).json()
                names.add(name)
                teams.append((organization, parent))
        return sorted(names)

    async def _all(self, client: Client, token: JsonObject, path: str) -> list[JsonObject]:
        entries: list[JsonObject] = []
        for page in range(1, _MAX_PAGES + 1):
            response = await self._get(client, token, f"{path}?per_page=100&page={page}")
            if not isinstance(listed := response.json(), list):
                raise SignInFailed("GitHub did not answer with a list.")
            entries += listed
            if "next" not in response.links:
                return entries
        raise Refused(_TOO_MANY)

    async def _get(self, client: Client, token: JsonObject, path: str) -> Any:
        response = await client.get(path, token=token, headers={"accept": "application/vnd.github+json"})
        if response.status_code == 401:
            raise Refused("GitHub no longer accepts the account's token.")
        if response.status_code == 403 and "account was suspended" in response.text:
            raise Refused("The account is suspended at GitHub.")
        # The teams that are left out could be those of a deny rule.
        if response.headers.get("x-github-sso", "").startswith(("partial-results", "required")):
            raise Refused(
                "GitHub left out organisations that need their own single sign-on. "
                "Sign in to each of them at GitHub first."
            )
        return response.raise_for_status()
