"""Reads a person from OpenID Connect claims. Does no I/O."""

from typing import Any, TypeGuard

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.access.identity.admission import Profile
from gateway.access.oauth_server.sso.provider import Person, Refused, SignInFailed

GOOGLE = "https://accounts.google.com"


def id_token_issuers(issuer: str) -> list[str]:
    """Return the accepted values of `iss`. Google documents its own with and without the scheme."""
    return [issuer, issuer.removeprefix("https://")] if issuer == GOOGLE else [issuer]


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
            raise Refused("The provider left out the groups because they are too many.")
        return []
    listed: list[Any] = groups if isinstance(groups, list) else [groups]
    if not all(isinstance(group, str) for group in listed):
        raise SignInFailed("The claim that auth.oidc.groupsClaim names is not a list of names.")
    return sorted(set(listed))


def person_from_claims(issuer: str, claims: JsonObject, groups_claim: str) -> Person:
    subject, email = claims.get("sub"), claims.get("email")
    if not _is_text(subject):
        raise SignInFailed("The provider did not say who signed in.")
    is_verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
    verified = [email] if _is_text(email) and "@" in email and is_verified else []
    domains = [address.rpartition("@")[2] for address in verified]
    if issuer == GOOGLE and not claims.get("hd"):
        domains = []  # a private Google account keeps its work address after its owner has left
    name = next(filter(_is_text, (*verified, claims.get("preferred_username"))), subject)
    return Person(issuer, subject, name, Profile(verified, domains, [], _groups_in(claims, groups_claim)))
