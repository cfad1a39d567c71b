"""The sections for a team: sign-in, access rules, tool sets and the audit trail."""

import ipaddress
import os
import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from gateway.config import values
from gateway.config.keys import did_you_mean, nearest
from gateway.config.section import Origin, Patterns, Positive, Section, Switch, Whole
from gateway.config.variables import Expander

SET_NAME = "[A-Za-z0-9_-]{1,64}"

GITHUB_ISSUER_PATH = "/login/oauth"

_HOUR = 3_600_000


def _expanded(text: str, info: ValidationInfo) -> str:
    """Fill in variables at load time, unlike a server's: a gateway with broken sign-in should not start."""
    beside_file = info.context.variables if isinstance(info.context, Origin) else {}
    expander = Expander(ChainMap(os.environ, dict(beside_file)))
    text = expander.expand(text).strip()
    if expander.unset:
        raise ValueError(f"needs {', '.join(sorted(expander.unset))}. Set it in the environment or in .env.")
    if not text:
        raise ValueError("is empty. Fill it in.")
    return text


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        raise ValueError("is not a network. Write it like 10.0.0.0/8.") from None


def _domain(text: str) -> str:
    domain = text.strip().removeprefix("@").lower()
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain):
        raise ValueError("is not a domain. Write each one out, like example.com.")
    return domain


def readings(pattern: str) -> list[tuple[str, str]]:
    """Every way to split an access pattern into (server, tool) patterns. Either name can hold `__`."""
    if pattern == "*":
        return [("*", "*")]
    cuts = (match.start() for match in re.finditer("(?<=.)(?=__.)", pattern))
    return [(pattern[:cut], pattern[cut + 2 :]) for cut in cuts]


def _access_pattern(pattern: str) -> str:
    if not readings(pattern := pattern.strip()):
        raise ValueError('must name a server and a tool, like "github__*" or "*__delete_*", or be "*".')
    return pattern


def _set_name(name: str) -> str:
    if not re.fullmatch(SET_NAME, name):
        raise ValueError("is part of a URL. Name it with up to 64 letters from A to Z, digits, - and _.")
    return name


def _recheck_interval(milliseconds: int) -> int:
    if milliseconds and milliseconds < 60_000:
        raise ValueError("is in milliseconds. Write at least 60000, or 0 for no rechecks.")
    return milliseconds


SetName = Annotated[str, AfterValidator(_set_name)]
Expanded = Annotated[str, AfterValidator(_expanded)]
_SecureUrl = Annotated[Expanded, AfterValidator(values.secure_url)]
_Networks = tuple[Annotated[str, AfterValidator(_network)], ...]
AccessPatterns = tuple[Annotated[str, AfterValidator(_access_pattern)], ...]


class _Admission(Section):
    """Who may sign in: anybody who matches any one of the lists."""

    groups: Patterns = ()
    names: Patterns = ()

    @model_validator(mode="after")
    def _admits_somebody(self) -> Self:
        if not any(entries for _, entries in self):
            raise ValueError(f"must say who may enter. Fill in one of: {', '.join(type(self).model_fields)}.")
        return self


class OidcAdmission(_Admission):
    domains: tuple[Annotated[str, AfterValidator(_domain)], ...] = ()


class GitHubAdmission(_Admission):
    organizations: Patterns = ()


class OidcConfig(Section):
    issuer: _SecureUrl
    client_id: Expanded
    client_secret: Expanded | None = Field(default=None, repr=False)
    allow: OidcAdmission
    scopes: Patterns = ("openid", "email", "profile")
    groups_claim: str = "groups"
    label: str = "single sign-on"


class GitHubConfig(Section):
    client_id: Expanded
    client_secret: Expanded = Field(repr=False)
    allow: GitHubAdmission
    url: _SecureUrl = "https://github.com"

    @property
    def issuer(self) -> str:
        return self.url.rstrip("/") + GITHUB_ISSUER_PATH


class KnownClient(Section):
    """A client that needs no registration, or a copy of a metadata document that cannot be fetched."""

    name: str
    redirect_uris: Patterns
    secret: Expanded | None = Field(default=None, repr=False)


class AuthConfig(Section):
    """Sign-in settings. Times are in milliseconds."""

    enabled: Switch = True
    oidc: OidcConfig | None = None
    github: GitHubConfig | None = None
    clients: Mapping[str, KnownClient] = Field(default_factory=dict)
    # Hours, because some clients never refresh, and a token is checked on every request anyway.
    access_token_lifetime: Positive = 8 * _HOUR
    sign_in_lifetime: Positive = 30 * 24 * _HOUR
    refresh_grace: Whole = Field(default=30_000, ge=0)
    recheck_interval: Annotated[Whole, AfterValidator(_recheck_interval)] = _HOUR // 2
    """How often the identity provider is asked about each person. 0 means never."""
    advertise_iss: Switch = True
    member_keys: Switch = True
    """Whether members may make keys for themselves in the console."""
    trusted_proxies: _Networks = ("127.0.0.0/8", "::1/128")
    private_networks: _Networks = ()

    def secrets(self) -> set[str]:
        held = [provider.client_secret for provider in (self.oidc, self.github) if provider]
        return {secret for secret in (*held, *(client.secret for client in self.clients.values())) if secret}


class ToolSet(Section):
    """A choice of tools, to which a route or a key narrows what its user may use."""

    allow: AccessPatterns = ()
    deny: AccessPatterns = ()
    read_only: Switch = False


class Rule(ToolSet):
    """What the members of one group may use."""

    calls_per_minute: Positive | None = None


class AuditConfig(Section):
    retention_days: Positive = 90
    store_arguments: Switch = False
    store_results: Switch = False


KEEP_EVERY_RECORD = AuditConfig(retention_days=values.MAX_NUMBER)
"""Audit settings for a command that uses a gateway's database: only that gateway may delete records."""


def patterns_without_a_server(place: str, patterns: Iterable[str], servers: Collection[str]) -> Iterator[str]:
    """Warn of patterns that match no server. A mistyped name in "deny" would otherwise go unnoticed."""
    for pattern in patterns:
        named = [server for server, _ in readings(pattern)]
        if "*" not in named and not any(fnmatchcase(s, each) for s in servers for each in named):
            hint = did_you_mean(nearest(named[0], servers))
            yield f"{place}: {pattern!r} matches no configured server.{hint}"
