"""Encrypted values that the gateway must read back, such as credentials and large results."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from itertools import accumulate

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, bindparam, delete, func, or_, select, update

from gateway.store.database import Database
from gateway.store.secret_key import derive_key
from gateway.store.tables import vault

logger = logging.getLogger(__name__)

_FORMAT = b"\x01"
_NONCE_BYTES = 12
_UNEXPIRED = select(vault.c.name, vault.c.sealed).where(
    vault.c.name.in_(bindparam("names")), or_(vault.c.expires.is_(None), vault.c.expires > bindparam("now"))
)


def encrypt(secret: bytes, name: str, value: str) -> bytes:
    """Encrypt with AES-256-GCM, bound to `name`. Returns a version byte, a nonce and the ciphertext."""
    nonce = os.urandom(_NONCE_BYTES)
    return _FORMAT + nonce + _cipher(secret).encrypt(nonce, value.encode(), _FORMAT + name.encode())


def decrypt(secrets: Sequence[bytes], name: str, encrypted: bytes) -> str | None:
    version, nonce, body = encrypted[:1], encrypted[1 : 1 + _NONCE_BYTES], encrypted[1 + _NONCE_BYTES :]
    for secret in secrets:
        try:
            return _cipher(secret).decrypt(nonce, body, version + name.encode()).decode()
        except (InvalidTag, ValueError):
            continue
    return None


def _cipher(secret: bytes) -> AESGCM:
    return AESGCM(derive_key(secret, "vault"))


class Vault:
    """Encrypted values by name. One that no key decrypts reads as absent, and stays until it is replaced."""

    def __init__(self, database: Database, secrets: Callable[[], Sequence[bytes]]) -> None:
        """`secrets` returns the keys, current first. It is called on each use, so that a rotation is seen."""
        self._database, self._secrets = database, secrets
        self._has_warned = False

    @staticmethod
    def lock(name: str) -> str:
        """The lock for writing a value, which keeps a rotation from putting the former one back."""
        return f"vault {name}"

    def get(self, name: str) -> str | None:
        return self.get_many([name]).get(name)

    def get_many(self, names: Sequence[str]) -> dict[str, str | None]:
        rows = self._database.rows(_UNEXPIRED, {"names": names, "now": time.time()})
        return {row.name: self.unseal(row.name, row.sealed) for row in rows}

    def put(self, name: str, value: str | None, seconds: float | None = None) -> None:
        """Store a value, which expires after `seconds` if they are given. None deletes it."""
        with self._database.write(lock=self.lock(name)) as connection:
            self.write(connection, name, value, seconds)

    def swap(self, name: str, expected: str | None, value: str | None, seconds: float | None = None) -> bool:
        """Like `put`, but only if the value is still the expected one."""
        with self._database.write(lock=self.lock(name)) as connection:
            if self._read(connection, name) != expected:
                return False
            self.write(connection, name, value, seconds)
            return True

    def trim(self, prefix: str, max_count: int, max_bytes: int) -> None:
        """Cap the values under this name prefix, deleting those that expire first. One always stays."""
        query = select(vault.c.name, func.length(vault.c.sealed)).where(vault.c.name.startswith(prefix))
        with self._database.write() as connection:
            rows = connection.execute(query.order_by(vault.c.expires.desc())).all()
            fitting = sum(total <= max_bytes for total in accumulate(size for _, size in rows[:max_count]))
            surplus = [name for name, _ in rows[fitting or 1 :]]
            connection.execute(delete(vault).where(vault.c.name.in_(surplus)))

    def delete_under(self, prefix: str) -> None:
        while self._database.delete_some(vault, vault.c.name.startswith(prefix, autoescape=True)):
            pass

    def reencrypt(self) -> tuple[int, int]:
        """Re-encrypt every value with the current key. Returns the total, and how many no key decrypts."""
        names = [row.name for row in self._database.rows(select(vault.c.name))]
        unreadable = 0
        for name in names:
            with self._database.write(lock=self.lock(name)) as connection:
                secrets, this = self._secrets(), vault.c.name == name
                if (encrypted := connection.scalar(select(vault.c.sealed).where(this))) is None:
                    continue
                if (value := decrypt(secrets, name, encrypted)) is None:
                    unreadable += 1
                else:
                    encrypted = encrypt(secrets[0], name, value)
                    connection.execute(update(vault).where(this).values(sealed=encrypted))
        return len(names), unreadable

    def _read(self, connection: Connection, name: str) -> str | None:
        row = connection.execute(_UNEXPIRED, {"names": [name], "now": time.time()}).first()
        return self.unseal(name, row.sealed) if row else None

    def unseal(self, name: str, encrypted: bytes) -> str | None:
        value = decrypt(self._secrets(), name, encrypted)
        if value is None and not self._has_warned:
            self._has_warned = True
            logger.error(
                "Stored credentials do not open with this secret key. Restore the former key, or give it as "
                "TOOLBOOTH_PREVIOUS_SECRET_KEY. Otherwise people have to connect again."
            )
        return value

    def write(
        self, connection: Connection, name: str, value: str | None, seconds: float | None = None
    ) -> None:
        """Like `put`, in a transaction that holds the name's `lock`."""
        if value is None:
            connection.execute(delete(vault).where(vault.c.name == name))
            return
        encrypted, expires = encrypt(self._secrets()[0], name, value), seconds and time.time() + seconds
        connection.execute(self._database.upsert(vault, name=name, sealed=encrypted, expires=expires))
