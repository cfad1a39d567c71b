"""Ends a child process together with everything that it started."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.02


class _ProcessTable:
    """A snapshot of the system's processes. All trees share it, so that one scan serves many."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = 0.0
        self._related: dict[int, list[psutil.Process]] = {}

    def related(self, since: float) -> dict[int, list[psutil.Process]]:
        """The processes by their parent's pid and by their group's id, as of `since` or later. Blocks."""
        with self._lock:
            if self._taken < since:
                self._taken, related = time.monotonic(), defaultdict(list)
                for pid in psutil.pids():
                    with suppress(OSError, psutil.Error):
                        process = psutil.Process(pid)
                        related[process.ppid()].append(process)
                        if sys.platform != "win32":
                            related[os.getpgid(pid)].append(process)
                self._related = dict(related)
            return self._related


_PROCESSES = _ProcessTable()


class ProcessTree:
    """A child that leads a process group of its own, and its descendants.

    Signalling the group reaches the real server behind a launcher such as npx, even if the launcher is gone.
    Walking the tree finds descendants that left the group, as browsers do, and is the only way on Windows.
    """

    def __init__(self, pid: int) -> None:
        self._group = pid
        self._known: set[psutil.Process] = set()
        self._surveying = threading.Lock()
        with suppress(psutil.Error):
            self._known.add(psutil.Process(pid))

    def survey(self, since: float) -> None:
        """Record the descendants now, because they cannot be found once their parents have exited. Blocks."""
        related = _PROCESSES.related(since)
        with self._surveying:
            found = set(self._alive())
            waiting = [process.pid for process in found] + ([] if sys.platform == "win32" else [self._group])
            while waiting:
                new = set(related.get(waiting.pop(), ())) - found
                found |= new
                waiting += (process.pid for process in new)
            self._known = found

    async def end(self, grace_seconds: float) -> None:
        """Terminate every process, and kill those that are still there after the grace period."""
        self._signal(force=False)
        try:
            await self._gone(grace_seconds)
        finally:
            self._signal(force=True)
        await self._gone(grace_seconds)

    def _signal(self, *, force: bool) -> None:
        alive = self._alive()
        # With no member left, the group's number may be somebody else's by now.
        if alive and sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._group, signal.SIGKILL if force else signal.SIGTERM)
        for process in alive:
            with suppress(OSError, psutil.Error):
                if force:
                    process.kill()
                elif sys.platform == "win32" or os.getpgid(process.pid) != self._group:
                    process.terminate()

    async def _gone(self, seconds: float) -> None:
        # Only a parent can wait for a process, so grandchildren have to be polled.
        for _ in range(int(seconds / _POLL_SECONDS)):
            if not self._alive():
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _alive(self) -> list[psutil.Process]:
        alive = []
        for process in self._known:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive
