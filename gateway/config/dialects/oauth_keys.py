"""Translates other clients' keys for a pre-registered OAuth client into our `oauth` section."""

from gateway.config import presets, variables
from gateway.config.dialects.draft import Draft

_SYNONYMS = {
    **dict.fromkeys(("CLIENT_ID", "client_id"), "clientId"),
    **dict.fromkeys(("CLIENT_SECRET", "client_secret"), "clientSecret"),
    "scope": "scopes",
}
# The gateway has a redirect URI of its own, and finds the provider's endpoints in its metadata.
_NOT_NEEDED = (
    "redirectUri",
    "callback_port",
    "callback_url",
    "authorizationUrl",
    "tokenUrl",
    "registrationUrl",
)
_NOT_SUPPORTED = ("audiences", "tokenParamName")


def translate(draft: Draft) -> None:
    if isinstance(draft.keys.get("auth"), dict):  # Cursor
        draft.rename("auth", "oauth")
    elif draft.keys.get("auth") == "oauth":  # Codex, where it is the default as well
        del draft.keys["auth"]
    for theirs, ours in (("scopes", "scopes"), ("oauth_resource", "resource")):  # Codex
        if draft.keys.get(theirs) is not None and "url" in draft.keys:
            draft.add_to("oauth", {ours: draft.keys.pop(theirs)})
    if draft.keys.get("authProviderType") == "dynamic_discovery":  # Gemini's default
        del draft.keys["authProviderType"]
    if not isinstance(section := draft.keys.get("oauth"), dict):
        return
    oauth = Draft(draft.name, section)
    for theirs, ours in _SYNONYMS.items():
        oauth.rename(theirs, ours)
    if oauth.keys.pop("enabled", True) is False and not oauth.keys:
        del draft.keys["oauth"]  # Gemini still signs in on a 401, and so do we
        return
    if dropped := [key for key in (*_NOT_NEEDED, *_NOT_SUPPORTED) if oauth.keys.pop(key, None)]:
        draft.notes.append(
            f"left out of oauth: {', '.join(dropped)}. The gateway reads the provider's metadata, and "
            "`toolbooth serve` prints the redirect URI to register."
        )
    draft.keys["oauth"] = oauth.keys


def add_missing_issuer(draft: Draft) -> None:
    """Give an entry with a client secret an issuer, which we require and no other client asks for.

    Unless a preset knows it, a variable stands in, so the file loads and the secret is not sent yet.
    """
    oauth = draft.keys.get("oauth")
    if not isinstance(oauth, dict) or not oauth.get("clientSecret") or oauth.get("issuer"):
        return
    if draft.keys.get("preset"):
        return
    preset = presets.PRESETS.get(presets.of_url(draft.keys.get("url")) or "", {})
    if issuer := preset.get("oauth", {}).get("issuer"):
        oauth["issuer"] = issuer
        return
    oauth["issuer"] = issuer_placeholder(draft.name)
    draft.notes.append(
        "left to fill in: oauth.issuer, the address of the provider that its client secret is for. "
        f"Set {oauth['issuer'][2:-1]} to it, or write it into the entry."
    )


def issuer_placeholder(server: str) -> str:
    return f"${{{variables.name_from(f'{server}_issuer')}}}"
