"""Makes the keys that are asked for in a browser, where a form may be sent twice."""

import base64
import hmac
import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from gateway.access.identity import tokens
from gateway.access.identity.accounts import is_printable
from gateway.access.identity.user import User
from gateway.store import Key, KeyRefused, KeyTerms, Store, Vault

LONGEST_LABEL = 100
MOST_KEYS = 50
"""The most keys that an account can have for the console to make another."""

_SHOWN_WITHIN_SECONDS = 60.0


def label_in(text: str) -> str | None:
    label = " ".join(text.split())
    if len(label) > LONGEST_LABEL or not is_printable(label):
        raise KeyRefused(f"A label is at most {LONGEST_LABEL} printable characters.")
    return label or None


def described(key: Key) -> str | None:
    """A key's terms, for the audit trail."""
    expires = key.valid_until and datetime.fromtimestamp(key.valid_until, UTC).strftime("%Y-%m-%d %H:%M UTC")
    terms = {"label": key.label, "set": key.tool_set, "expires": expires}
    return ", ".join(f"{name}: {value}" for name, value in terms.items() if value) or None


class NewKeys:
    """Its methods block, and raise `StoreError`."""

    def __init__(self, store: Store, vault: Vault, key: bytes) -> None:
        self._keys, self._vault, self._key = store.keys, vault, key

    def make(self, maker: User, owner: str, terms: KeyTerms, form: Mapping[str, str]) -> Key | None:
        """Make a key, and keep its secret for `take`. Returns None if this very form has made it already.

        The secret is derived from the form, which holds a random value, so a repeat gives the same one.
        """
        asked = json.dumps([maker.credential.id, owner, sorted(form.items())]).encode()
        derived = base64.urlsafe_b64encode(hmac.digest(self._key, asked, "sha256"))
        secret, now = tokens.KEY + derived.decode().rstrip("="), time.time()
        digest = tokens.digest(secret)
        # A form is remembered while its session lasts, or sending it again would bring a revoked key back.
        if self._vault.get(sent := f"key-form/{digest}"):
            holder = self._keys.holders([digest]).get(digest)
            if holder is None or now - holder[0].created > _SHOWN_WITHIN_SECONDS:
                raise KeyRefused(
                    "This form has made its key already, which is shown only once. Make another."
                )
        key = self._keys.add(owner, digest, terms, MOST_KEYS)
        is_new = self._vault.swap(sent, None, "sent", max(maker.credential.expires - now, 1))
        self._vault.put(_vault_name(maker, owner), secret, _SHOWN_WITHIN_SECONDS)
        return key if is_new else None

    def take(self, maker: User, owner: str) -> str | None:
        """Return the secret that this browser has just made, once."""
        secret = self._vault.get(name := _vault_name(maker, owner))
        return secret if secret and self._vault.swap(name, secret, None) else None


def _vault_name(maker: User, owner: str) -> str:
    return f"new-key/{maker.credential.id}/{tokens.digest(owner)}"
