"""A server that runs as a child process and speaks one JSON message per line."""

import asyncio
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from mcp.client.stdio import get_default_environment

from adapters.gathering import GatheringWriter
from adapters.protocol.errors import NotDelivered, UpstreamError
from adapters.tasks import Tasks
from adapters.transports.base import Frame, Receiver, Transport
from adapters.transports.pipes import PipeReader
from adapters.transports.processes import ProcessTree

_STDIN, _STDOUT = 0, 1
_EXIT_GRACE_SECONDS = 1.0
_LAST_OUTPUT_SECONDS = 0.2
_SURVEY_SECONDS = 1.0


def find_executable(command: str, cwd: str | Path | None, search_path: str | None) -> str:
    if Path(command).name != command:
        return str(Path(cwd or "", command).absolute())
    if found := shutil.which(command, path=search_path):
        return found
    text = f"{_named(command)} was not found: install it, or give its full path"
    raise UpstreamError(text, "command_not_found")


def _named(command: str) -> str:
    """The command, for an error text. Anything after a space is left out, since it can hold a secret."""
    program, space, _ = command.partition(" ")
    return f'the command {program} … (put its arguments in "args")' if space else f"the command {program}"


class StdioTransport(Transport, asyncio.SubprocessProtocol):
    kind = "stdio"

    def __init__(
        self,
        command: str,
        args: Sequence[str],
        env: Mapping[str, str],
        cwd: str | Path | None,
        *,
        max_message_bytes: int,
        on_stderr: Callable[[bytes], None],
    ) -> None:
        self._command, self._args, self._cwd = command, args, cwd
        # The SDK's short allow-list (PATH, HOME and the like), so none of our own secrets get through.
        self._env = {**get_default_environment(), **env}
        self._limit = max_message_bytes
        self._on_stderr = on_stderr
        self._process: asyncio.SubprocessTransport | None = None
        self._launch: asyncio.Task[None] | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self._exited = asyncio.Event()
        self._ended = asyncio.Event()
        self._spoke = asyncio.Event()
        self._tasks = Tasks()

    async def open(self, receiver: Receiver) -> None:
        self._stdout = PipeReader(receiver, self._limit, self._stdout_pipe, self._tasks)
        # Shielded, because a launch that is cancelled halfway leaves a child that nobody knows of.
        self._launch = asyncio.create_task(self._start())
        await asyncio.shield(self._launch)

    async def _start(self) -> None:
        if self._cwd is not None and not Path(self._cwd).is_dir():
            raise UpstreamError(f"its cwd, {self._cwd}, is not a folder", "bad_cwd")
        try:
            self._process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                find_executable(self._command, self._cwd, self._env.get("PATH")),
                *self._args,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._env,
                cwd=self._cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            text = f"{_named(self._command)} cannot be started: {reason}"
            raise UpstreamError(text, "command_failed") from None
        self._stdin = GatheringWriter(cast(asyncio.WriteTransport, self._process.get_pipe_transport(_STDIN)))
        self._tree = ProcessTree(self._process.get_pid())
        self._tasks.spawn(self._keep_surveying())

    async def _keep_surveying(self) -> None:
        """Record the child's descendants after each output, so that they can be ended even if it crashes."""
        while True:
            await self._spoke.wait()
            self._spoke.clear()
            since = time.monotonic()
            await asyncio.sleep(_SURVEY_SECONDS)
            await asyncio.to_thread(self._tree.survey, since)

    async def send(self, frame: Frame) -> None:
        # Waiting here keeps a child that does not read from filling our memory.
        while not self._writable.is_set():
            await self._writable.wait()
        if self._stdin.is_closing():
            self._end_soon()
            await self._ended.wait()  # for the exit status
            raise NotDelivered(self._why_ended(), "exited")
        self._stdin.write(frame.data + b"\n")

    async def close(self) -> None:
        if self._launch is not None:
            with suppress(UpstreamError):
                await self._launch
        if self._process is None:
            return
        try:
            await self._tasks.cancel()
            self._stdout.close()
            await asyncio.to_thread(self._tree.survey, time.monotonic())
            self._stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _EXIT_GRACE_SECONDS)
        finally:
            await self._tree.end(_EXIT_GRACE_SECONDS)
            self._process.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            self._on_stderr(data)
            return
        self._spoke.set()
        self._stdout.feed(data)

    def _stdout_pipe(self) -> asyncio.ReadTransport | None:
        return cast(asyncio.ReadTransport | None, self._process and self._process.get_pipe_transport(_STDOUT))

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd in (_STDIN, _STDOUT):
            self._end_soon()

    def process_exited(self) -> None:
        self._exited.set()
        self._end_soon()

    def _end_soon(self) -> None:
        # The exit and the ends of the pipes come in any order, and a grandchild can hold the pipes
        # open for good. So wait for all of them (`connection_lost`), but only for a moment.
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._writable.set()
        self._ended.set()
        self._stdout.end(UpstreamError(self._why_ended(), "exited"))

    def _why_ended(self) -> str:
        status = self._process.get_returncode() if self._process else None
        if status is None:
            return "it closed its standard input or output"
        if status < 0:
            return f"it was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"it exited with status {status}"
