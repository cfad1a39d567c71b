"""Who may use the gateway. Checked at sign-in and for each credential, so a stricter list applies at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gateway.config import AuthConfig
from gateway.store import Account


@dataclass(frozen=True)
class Profile:
    """What an identity provider asserts about a person. The field names are part of the stored format."""

    names: list[str] = field(default_factory=list)
    """A verified email, or a GitHub login."""
    domains: list[str] = field(default_factory=list)
    organizations: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def _overlap(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    # Lowercase ASCII only: Unicode case mapping makes look-alikes such as the Kelvin sign equal.
    return bool({text.encode().lower() for text in ours} & {text.encode().lower() for text in theirs})


def admits(auth: AuthConfig, issuer: str, subject: str, profile: Profile) -> bool:
    if auth.oidc and issuer == auth.oidc.issuer:
        allow, belongs = auth.oidc.allow, _overlap(auth.oidc.allow.domains, profile.domains)
        in_group = not set(allow.groups).isdisjoint(profile.groups)
        return belongs or in_group or subject in allow.names or _overlap(allow.names, profile.names)
    if auth.github and issuer == auth.github.issuer:
        listed = auth.github.allow
        belongs = _overlap(listed.organizations, profile.organizations)
        return belongs or _overlap(listed.groups, profile.groups) or _overlap(listed.names, profile.names)
    return False


def may_enter(auth: AuthConfig, account: Account) -> bool:
    if account.disabled:
        return False
    if account.issuer is None or account.subject is None:
        return True  # an admin added them
    return admits(auth, account.issuer, account.subject, Profile(**account.profile))


def groups_of(account: Account) -> frozenset[str]:
    return frozenset((*account.groups, *Profile(**account.profile).groups))
