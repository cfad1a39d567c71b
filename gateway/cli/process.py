"""Runs a long-running command: sets up its event loop, logs and signals, and its exit status."""

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from gateway.cli.memory import collect_garbage_sparingly, keep_releasing_freed_memory, share_one_heap
from gateway.cli.output import BAD_USAGE, FAILED, fail
from gateway.config import ConfigError
from gateway.pipeline.telemetry.logs import JsonFormatter
from gateway.server import ListenError, UnsafeConfig
from gateway.store import StoreError


class CommandFailed(Exception):
    """A command failed. The user sees the message, without a traceback."""


def run(
    command: Coroutine[Any, Any, None],
    *,
    verbose: bool = False,
    quiet: bool = False,
    silent: bool = False,
    json_logs: bool = False,
) -> None:
    """Run a command until it ends or is stopped. `quiet` logs only warnings, and `silent` only errors."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter()
        if json_logs
        else logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(json_logs)
    level = (
        logging.DEBUG if verbose else logging.ERROR if silent else logging.WARNING if quiet else logging.INFO
    )
    for package in ("gateway", "adapters", "index"):
        logging.getLogger(package).setLevel(level)
    share_one_heap()
    collect_garbage_sparingly()
    try:
        with asyncio.Runner(loop_factory=_fastest_loop()) as runner, suppress(asyncio.CancelledError):
            runner.run(_until_told_to_stop(command))
    except (ConfigError, UnsafeConfig, ListenError, StoreError, CommandFailed) as error:
        fail(error, BAD_USAGE if isinstance(error, ConfigError | UnsafeConfig) else FAILED)


def _fastest_loop() -> Callable[[], asyncio.AbstractEventLoop] | None:
    if sys.platform == "win32":
        return None
    import uvloop

    return uvloop.new_event_loop


async def _until_told_to_stop(command: Coroutine[Any, Any, None]) -> None:
    """Await the command. A first signal cancels it, so that it drains; a second cuts the draining short."""
    task, signals = asyncio.ensure_future(command), 0

    def stop() -> None:
        nonlocal signals
        # A third signal would interrupt the ending of child processes.
        if (signals := signals + 1) <= 2:
            task.cancel()

    # A closed terminal sends SIGHUP, which `serve` takes over for reloading.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        on_signal(name, stop)
    releasing = asyncio.create_task(keep_releasing_freed_memory())
    try:
        await task
    finally:
        releasing.cancel()


def on_signal(name: str, handler: Callable[[], object]) -> None:
    number = getattr(signal, name, None)
    if number is not None and threading.current_thread() is threading.main_thread():
        loop = asyncio.get_running_loop()
        try:
            loop.add_signal_handler(number, handler)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(handler))
