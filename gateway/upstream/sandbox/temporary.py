"""A sandboxed process's temporary folder."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from adapters.protocol.errors import UpstreamError
from gateway.upstream.sandbox.paths import entries


class TemporaryFolder:
    """The gateway holds a lock while the folder is in use, since other gateways may share its parent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The folder lies among its owner's, where no `read` can reach it. It goes by a short link, because
        # browsers put sockets in it, and a socket's path has at most 107 bytes.
        self.link = Path(tempfile.gettempdir(), f"toolbooth-{path.name}")
        self._lock = FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False, mode=0o600)

    def create(self) -> None:
        try:
            self._lock.acquire()
            self.path.mkdir(mode=0o700)
            self.link.symlink_to(self.path)
        except OSError as error:
            raise UpstreamError(f"its temporary folder cannot be created: {error.strerror}") from None

    def remove(self) -> None:
        """Blocks."""
        shutil.rmtree(self.path, ignore_errors=True)
        for file in (self.link, Path(self._lock.lock_file)):
            with suppress(OSError):
                file.unlink()
        self._lock.release()

    def remove_if_abandoned(self) -> None:
        with suppress(OSError):  # such as the lock's Timeout
            self._lock.acquire()
            self.remove()


def remove_abandoned(parent: Path) -> None:
    """Remove the temporary folders of gateways that were killed. Blocks."""
    for path in filter(Path.is_dir, entries(parent)):
        TemporaryFolder(path).remove_if_abandoned()
