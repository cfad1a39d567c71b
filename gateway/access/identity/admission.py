"""Who may use the gateway. Checked at sign-in and for each credential, so a stricter list applies at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from gateway.access.identity.user import Credential, User
from gateway.config import AuthConfig
from gateway.config.team import GITHUB_ISSUER_PATH
from gateway.store import Account

_UNVERIFIED = "the provider has not verified the account's email address"
_NOT_NAMED = "the account is not admitted by name"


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


def why_not_listed(auth: AuthConfig, issuer: str, subject: str, profile: Profile) -> str | None:
    """Say why the provider's allow list lacks a person, or None if it has them. The list is not revealed."""
    if auth.oidc and issuer == auth.oidc.issuer:
        allow = auth.oidc.allow
        in_group = not set(allow.groups).isdisjoint(profile.groups)
        is_named = subject in allow.names or _overlap(allow.names, profile.names)
        if in_group or is_named or _overlap(allow.domains, profile.domains):
            return None
        reasons = [allow.domains and _why_not_by_domain(profile), allow.groups and _why_not_by_group(profile)]
        if allow.names and not (profile.names or allow.domains):
            reasons.append(_UNVERIFIED)
        return _sentence(*reasons, allow.names and _NOT_NAMED)
    if auth.github and issuer == auth.github.issuer:
        listed = auth.github.allow
        belongs = _overlap(listed.organizations, profile.organizations)
        if belongs or _overlap(listed.groups, profile.groups) or _overlap(listed.names, profile.names):
            return None
        return _sentence(
            listed.organizations and "the account is in no organisation that is admitted",
            listed.groups and "the account is in no team that is admitted",
            listed.names and _NOT_NAMED,
        )
    return "The gateway no longer uses the account's identity provider."


def _why_not_by_domain(profile: Profile) -> str:
    if profile.domains:
        return f"the domain {profile.domains[0]:.100} is not admitted"
    return "the account is a private one, which belongs to no domain" if profile.names else _UNVERIFIED


def _why_not_by_group(profile: Profile) -> str:
    return "the account is in no group that is admitted" if profile.groups else "the provider sent no groups"


def _sentence(*reasons: object) -> str:
    text = ", and ".join(str(reason) for reason in reasons if reason)
    return f"{text[:1].upper()}{text[1:]}."


def admits(auth: AuthConfig, issuer: str, subject: str, profile: Profile) -> bool:
    return why_not_listed(auth, issuer, subject, profile) is None


def why_shut_out(auth: AuthConfig, account: Account) -> str | None:
    """Say why an account may not enter, or None if it may."""
    if account.disabled:
        return "An admin has disabled the account."
    if account.issuer is None or account.subject is None:
        return None  # an admin added them
    if account.refusal:
        return f"{account.refusal} A new sign-in with the provider restores access."
    return why_not_listed(auth, account.issuer, account.subject, Profile(**account.profile))


def may_enter(auth: AuthConfig, account: Account) -> bool:
    return why_shut_out(auth, account) is None


def recheck_state(auth: AuthConfig, account: Account) -> str | None:
    """Say when the provider last confirmed an account, and what keeps it from being asked again."""
    if account.issuer is None:
        return None
    sentences = []
    if account.confirmed:
        when = datetime.fromtimestamp(account.confirmed, UTC)
        sentences.append(f"Last confirmed by the provider on {when:%b %d, %Y at %H:%M} UTC.")
    if not auth.recheck_interval:
        sentences.append("Not rechecked, since auth.recheckInterval is 0.")
    elif account.recheck_fault:
        sentences.append(f"The latest recheck got no answer. {account.recheck_fault}")
    elif account.recheck_due is None and not account.refusal:
        sentences.append("Not rechecked, since no sign-in has brought a refresh token.")
    return " ".join(sentences) or None


def groups_of(account: Account) -> frozenset[str]:
    return frozenset((*account.groups, *Profile(**account.profile).groups))


def user_for(account: Account, credential: Credential) -> User:
    is_of_github = (account.issuer or "").endswith(GITHUB_ISSUER_PATH)
    teams = frozenset(Profile(**account.profile).groups if is_of_github else ())
    return User(account.name, groups_of(account), credential, account.admin, account.service, teams=teams)
