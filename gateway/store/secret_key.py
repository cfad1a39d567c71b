"""The one secret from which every signing and encryption key is derived."""

import hmac
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gateway.store.errors import StoreError
from gateway.store.files import restrict, startup_lock, using_folder, writing_atomically

MIN_LENGTH = 32
VARIABLE, PREVIOUS_VARIABLE = "TOOLBOOTH_SECRET_KEY", "TOOLBOOTH_PREVIOUS_SECRET_KEY"

_FILE, _PREVIOUS_FILE = "secret.key", "secret.key.previous"


def load_secret_key(data_dir: Path, from_environment: str | None) -> bytes:
    """The environment's key if there is one, else the data folder's, which the first start generates."""
    if from_environment is not None:
        return _given_key(from_environment.strip())
    path = data_dir / _FILE
    with using_folder(data_dir):
        # A dangling link is a key that went missing, not a first start. Reading takes no lock, since the
        # vault reads in a transaction, and a starting command holds the lock while it waits for the database.
        if not os.path.lexists(path):
            with startup_lock(data_dir):
                if not os.path.lexists(path):
                    _write(path, _new_key())
        # The key is the text itself, so that it can move to the environment unchanged.
        key = path.read_bytes().strip()
        if not re.fullmatch(rb"[0-9a-f]{64}", key):
            raise StoreError(
                f"The secret key in {path} is empty or damaged. Restore it from a backup, or delete the file "
                "to generate a new key, which makes everybody connect their servers again."
            )
        restrict(path)
    return key


def secret_keys(data_dir: Path, environ: Mapping[str, str]) -> list[bytes]:
    """The current key, then any previous ones, which decrypt what has not been re-encrypted yet."""
    keys = [load_secret_key(data_dir, environ.get(VARIABLE))]
    if previous := environ.get(PREVIOUS_VARIABLE, "").strip():
        keys.append(previous.encode(errors="surrogateescape"))
    with using_folder(data_dir), suppress(FileNotFoundError):
        keys.append((data_dir / _PREVIOUS_FILE).read_bytes().strip())
    return keys


def replace_key_file(data_dir: Path) -> None:
    """Rotate the key file. The old key is saved as the previous one first, so a crash loses nothing."""
    with using_folder(data_dir), startup_lock(data_dir):
        _write(data_dir / _PREVIOUS_FILE, (data_dir / _FILE).read_bytes())
        _write(data_dir / _FILE, _new_key())


def _new_key() -> bytes:
    return f"{secrets.token_hex(32)}\n".encode()


def _write(path: Path, key: bytes) -> None:
    with writing_atomically(path) as partial:
        partial.write_bytes(key)


def derive_key(secret: bytes, purpose: str) -> bytes:
    """A 32-byte key for one purpose, which reveals nothing about the secret or any other purpose's key."""
    return hmac.digest(secret, f"toolbooth:{purpose}".encode(), "sha256")


def _given_key(key: str) -> bytes:
    if len(key) < MIN_LENGTH:
        raise StoreError(
            f"TOOLBOOTH_SECRET_KEY must be at least {MIN_LENGTH} characters long. Set it to the output of "
            "`openssl rand -hex 32`, or unset it to have a key generated in the data folder."
        )
    return key.encode(errors="surrogateescape")
