"""Reloads the configuration when its files change."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gateway.config import Config, ConfigError, load_config, watched_files
from gateway.server import UnsafeConfig

logger = logging.getLogger(__name__)

_POLL_SECONDS, _SETTLE_SECONDS = 0.5, 0.25
_NOT_RELOADED = "The configuration was not reloaded; the former one stays in force."


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed: int
    modified: int


def _stamp(file: Path) -> _Stamp | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


def _stamps(files: Sequence[Path]) -> list[_Stamp | None]:
    return [_stamp(file) for file in files]


class Reloader:
    """Loads the configuration, and polls its files for changes.

    File system events miss too much: a file or folder that does not exist yet, a symlink that Kubernetes
    swaps, a folder mounted into a container.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._files = watched_files(path)
        self._loaded: list[_Stamp | None] = []
        self._asked = asyncio.Event()

    def load(self) -> Config:
        self._loaded = _stamps(self._files)  # first, so that a save during the reading is not missed
        return load_config(self._path)

    def _load_again(self) -> Config:
        config = self.load()
        # A failed save leaves an empty file, which would take every server and rule away.
        for file, stamp in zip(self._files, self._loaded, strict=True):
            if file in config.files and stamp and not stamp.size:
                raise UnsafeConfig(f"{file} is empty. If that is meant, write {{}} in it.")
        return config

    def ask(self) -> None:
        self._asked.set()

    async def follow(self, apply: Callable[[Config], None]) -> None:
        seen = self._loaded
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if seen == self._loaded else _SETTLE_SECONDS):
                    await self._asked.wait()
            before, seen = seen, await asyncio.to_thread(_stamps, self._files)
            # Editors empty a file and then write it, so it must be unchanged between two polls.
            if self._asked.is_set() or (seen != self._loaded and seen == before):
                self._asked.clear()
                try:
                    apply(await asyncio.to_thread(self._load_again))
                    logger.info("Reloaded the configuration")
                except (ConfigError, UnsafeConfig) as error:
                    logger.error("%s\n%s", _NOT_RELOADED, error)
                except Exception:
                    logger.exception(_NOT_RELOADED)
