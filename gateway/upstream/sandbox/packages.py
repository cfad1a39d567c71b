"""Fetches a server's packages once for everybody.

The fetch runs in a sandbox of its own, which has nobody's files or secrets and is the only one that may write
to the server's package folder. People's children then run the server from there, read-only.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from adapters.protocol.errors import UpstreamError
from adapters.tasks import Tasks
from adapters.transports.processes import ProcessTree
from gateway.upstream.sandbox.launching import Launch, Plan
from gateway.upstream.sandbox.runners import NPM_SHELL, Fetch, Installed, installed_by

_LONGEST_FETCH_SECONDS = 600
_GRACE_SECONDS = 1.0
_KEPT_BYTES = 256 * 1024


class PackageFolder:
    """One server's. Only `home`, which holds the caches, is ever writable for a sandboxed process."""

    def __init__(self, folder: Path) -> None:
        self.path = folder
        self.home, self.temporary, self.npm_shell = folder / "home", folder / "tmp", folder / "npm-shell"

    def create(self) -> None:
        """Blocks."""
        self.home.mkdir(parents=True, exist_ok=True)
        # Without it, npx would take any project above the data folder for its own.
        (self.path / "package.json").write_text("{}")
        if not self.npm_shell.exists() or self.npm_shell.read_text() != NPM_SHELL:
            self.npm_shell.write_text(NPM_SHELL)
        self.npm_shell.chmod(0o700)


@dataclass(frozen=True)
class _Failed:
    error: UpstreamError
    stderr: bytes = b""


class Packages:
    """Remembers each server's fetch. One goes on when its caller stops waiting, as a large download must."""

    def __init__(self) -> None:
        self._tasks = Tasks()
        self._fetches: dict[str, tuple[object, asyncio.Task[Installed | _Failed]]] = {}

    async def installed(
        self,
        server: str,
        settings: object,
        fetch: Fetch,
        plan: Callable[[], Plan],
        on_stderr: Callable[[bytes], None],
    ) -> Installed:
        """Fetch, unless that has been done with the same `settings`. `plan` may block."""
        known, task = self._fetches.get(server, (None, None))
        if task is None or known != settings or (task.done() and not _is_usable(task)):
            task = self._tasks.spawn(_fetch(fetch, plan))
            self._fetches[server] = settings, task
        outcome = await asyncio.shield(task)
        if isinstance(outcome, Installed):
            return outcome
        on_stderr(outcome.stderr)
        raise UpstreamError.like(outcome.error)

    async def close(self) -> None:
        await self._tasks.cancel()


def _is_usable(done: asyncio.Task[Installed | _Failed]) -> bool:
    """Whether it succeeded, and the operator has not deleted the packages since."""
    if done.cancelled() or done.exception() or not isinstance(installed := done.result(), Installed):
        return False
    return shutil.which(installed.command[0], path=installed.search_path) is not None


async def _fetch(fetch: Fetch, plan: Callable[[], Plan]) -> Installed | _Failed:
    try:
        async with asyncio.timeout(_LONGEST_FETCH_SECONDS):
            status, stdout, stderr = await _run(Launch(await asyncio.to_thread(plan)))
    except UpstreamError as error:
        return _Failed(error)
    except TimeoutError:
        why, stderr = f"it took more than {_LONGEST_FETCH_SECONDS} s", b""
    except OSError as error:
        why, stderr = error.strerror or "", b""
    else:
        if status == 0 and (installed := installed_by(fetch, os.fsdecode(stdout))):
            return installed
        why = f"its command exited with status {status}" if status else "its command named no program to run"
    return _Failed(UpstreamError(f"its packages could not be fetched: {why}", "fetch_failed"), stderr)


async def _run(launch: Launch) -> tuple[int, bytes, bytes]:
    """Run it to its end, and end whatever it has left running."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(asyncio.to_thread, launch.temporary.remove)
        launch.temporary.create()
        pipes: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
        process = await asyncio.create_subprocess_exec(
            *launch.command, **pipes, env=launch.env, cwd="/", start_new_session=True
        )
        stack.push_async_callback(_end, ProcessTree(process.pid))
        assert process.stdout
        assert process.stderr
        return await asyncio.gather(process.wait(), _tail(process.stdout), _tail(process.stderr))


async def _end(tree: ProcessTree) -> None:
    await asyncio.to_thread(tree.survey, time.monotonic())
    await tree.end(_GRACE_SECONDS)


async def _tail(stream: asyncio.StreamReader) -> bytes:
    kept = b""
    while data := await stream.read(_KEPT_BYTES):
        kept = (kept + data)[-_KEPT_BYTES:]
    return kept
