"""Mints and hashes the secrets that the gateway issues. They are random, so a plain hash is safe to store."""

import hashlib
import re
import secrets

KEY, ACCESS, REFRESH, CLIENT_SECRET = "tbk_", "tba_", "tbr_", "tbs_"

ANY_OF_OURS = re.compile(r"tb[kars]_[\w.-]{43,}", re.ASCII)


def mint(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
