"""The data folder, whose contents only its owner may read."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from gateway.store.errors import StoreError

LOCK_TIMEOUT_SECONDS = 60


def default_data_dir() -> Path:
    return platformdirs.user_data_path("toolbooth", appauthor=False)


@contextmanager
def using_folder(data_dir: Path) -> Iterator[None]:
    """Create the data folder, and turn any `OSError` in the block into a `StoreError`."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        restrict(data_dir)
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot use {error.filename or data_dir}: {error.strerror}. Check that the data folder is a "
            "folder you may write to and that its disk has room, or choose another with --data-dir."
        ) from error


@contextmanager
def startup_lock(data_dir: Path) -> Iterator[None]:
    """Let one thread of one process at a time set the folder up."""
    try:
        with FileLock(data_dir / "startup.lock", timeout=LOCK_TIMEOUT_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise StoreError(
            f"Another Toolbooth process has been setting up {data_dir} for over {LOCK_TIMEOUT_SECONDS} "
            "seconds. Wait for it to finish, or stop it."
        ) from None


def restrict(path: Path) -> None:
    """Remove other users' permissions from a file or folder that we own."""
    # On Windows the user's profile folder is private already, and modes mean nothing.
    if os.name != "posix":
        return
    status = path.stat()
    # The sticky bit marks a folder, such as /tmp, that is shared on purpose.
    if status.st_mode & 0o077 and status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
        path.chmod(status.st_mode & 0o700)


@contextmanager
def writing_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty owner-only file, which becomes `path` once complete. Needs the start-up lock."""
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o600, exist_ok=False)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
