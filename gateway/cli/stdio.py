"""`toolbooth serve --stdio`: the gateway for a client that can only launch a command."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TypeVar

from adapters.tasks import Tasks, first_of
from gateway.app import Environment
from gateway.cli.bridge import Bridge
from gateway.cli.config_watcher import Reloader
from gateway.console.client_setup import launch_command
from gateway.server import UnsafeConfig, serving
from gateway.store import default_data_dir

T = TypeVar("T")


class Pipes:
    """Reads stdin and writes stdout in threads, since the event loop cannot watch files or Windows pipes."""

    def __init__(self) -> None:
        self.broken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.dup(1)
        self._writing = threading.Lock()
        os.dup2(2, 1)  # from now on a library's stray print cannot corrupt the protocol

    async def read_line(self) -> bytes:
        try:
            return await _in_a_thread(self._input.readline)
        except OSError:
            return b""

    async def write_line(self, line: bytes) -> None:
        try:
            await _in_a_thread(lambda: self._write(memoryview(line + b"\n")))
        except OSError:
            if not self.broken.done():
                self.broken.set_result(None)

    def _write(self, data: memoryview) -> None:
        with self._writing:
            while data:
                data = data[os.write(self._output, data) :]


async def _in_a_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread. A blocked thread of `asyncio.to_thread` would keep the process alive."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except OSError as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def run_stdio(
    config_file: Path | None, data_dir: Path | None, host: str, port: int, say: Callable[[str], None]
) -> None:
    """Serve one client over stdio. A port is opened too, for the console and for linking accounts."""
    pipes, reloader = Pipes(), Reloader(config_file)
    config, key = reloader.load(), os.environ.get("TOOLBOOTH_KEY", "").strip()
    if config.auth.enabled and not key:
        raise UnsafeConfig('With "auth", --stdio acts as one person. Put their key in TOOLBOOTH_KEY.')
    env = Environment(
        data_dir or default_data_dir(), os.environ, launch=launch_command(config_file, data_dir)
    )
    tasks = Tasks()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(tasks.cancel)  # runs last, so that replies get out during the drain
        served = await stack.enter_async_context(serving(config, env, host, port))
        say(f"Toolbooth is serving on standard input and output. Its pages are at {served.url}")
        if sys.stdin.isatty():
            say("This is for a client to launch: see `toolbooth setup claude-desktop`. Ctrl-C stops it.")
        bridge = Bridge(served.gateway.asgi, pipes.write_line, key, tasks)

        async def pass_on_input() -> None:
            while line := await pipes.read_line():
                await bridge.take(line)
            await bridge.finish(served.gateway.current.config.limits.drain_timeout / 1000)

        following = tasks.spawn(reloader.follow(served.reload))
        stack.callback(following.cancel)
        await first_of(tasks.spawn(pass_on_input()), pipes.broken)
