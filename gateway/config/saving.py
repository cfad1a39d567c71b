"""Saves a config file atomically, one writer at a time."""

import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import SoftFileLock, Timeout

from gateway.config.errors import ConfigError, Problem
from gateway.config.source import Source, read_source

_LOCK_SECONDS = 10


def source_or_blank(file: Path) -> Source:
    return read_source(file) if file.exists() else Source(file, "")


def edit(file: Path, change: Callable[[Source], Source], *, private: bool) -> None:
    """Apply `change` to the file's latest text. With `private`, a new file is readable only by its owner."""
    target = Path(os.path.realpath(file))  # a link stays a link
    lock = target.parent / f".{target.name}.lock"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A soft lock works on every file system, and leaves no file behind.
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            before = source_or_blank(file)
            if (after := change(before)) != before:
                _replace(target, after.to_bytes(), 0o600 if private or target.exists() else 0o666)
    except Timeout:
        fault = f"another command is changing it. Try again, or delete {lock} if none is running."
        raise ConfigError([Problem(target, None, fault)]) from None
    except OSError as error:
        fault = (
            f"cannot be written ({error.strerror}), so nothing was changed. Check the file and its folder."
        )
        raise ConfigError([Problem(file, None, fault)]) from None


def _replace(file: Path, data: bytes, mode: int) -> None:
    if file.exists():
        file.open("ab").close()  # renaming over it would ignore that it is read-only
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
            with suppress(AttributeError, OSError):  # Windows has no owners of this kind
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
