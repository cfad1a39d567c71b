"""Signs values that clients carry for us, so that the gateway keeps no table of them."""

import hashlib
from typing import Any

from itsdangerous import BadData, URLSafeTimedSerializer


class Signer:
    """Signs values for one purpose and one user. A client can read one, but not change or lend it."""

    def __init__(self, key: bytes, purpose: str) -> None:
        self._purpose = purpose
        self._serializer = URLSafeTimedSerializer(
            key, signer_kwargs={"key_derivation": "hmac", "digest_method": hashlib.sha256}
        )

    def sign(self, value: Any, user: str) -> str:
        return self._serializer.dumps(value, salt=f"{self._purpose}:{user}")

    def verify(self, signed: str, user: str, max_seconds: int | None = None) -> Any:
        """Return the value, or None unless we signed it for this user within `max_seconds`."""
        try:
            return self._serializer.loads(signed, max_age=max_seconds, salt=f"{self._purpose}:{user}")
        except BadData:
            return None
