"""A process that listens on a loopback port, and what it uses."""

import asyncio
import os
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiohttp
import psutil
from yarl import URL

from benchmarks.load.client import Client, open_http

ROOT = Path(__file__).parents[2]
STDIO_ECHO = ROOT / "benchmarks" / "load" / "echo.py"

_START_SECONDS, _STOP_SECONDS = 120, 60


@dataclass(frozen=True)
class Bench:
    """What is cleared away when a benchmark ends."""

    stack: AsyncExitStack
    http: aiohttp.ClientSession


@asynccontextmanager
async def open_bench() -> AsyncIterator[Bench]:
    with suppress(ValueError):  # macOS has no hard limit, and refuses that as a soft one
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    async with AsyncExitStack() as stack, open_http() as http:
        yield Bench(stack, http)


_given_ports: set[int] = set()


def _unused_port() -> int:
    """The system may offer a port again while the program that was given it is still starting."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


class Program:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.folder = Path(bench.stack.enter_context(tempfile.TemporaryDirectory()))
        self.port = _unused_port()
        self.url = URL(f"http://127.0.0.1:{self.port}")

    async def start(self, *command: object, environ: Mapping[str, str] | None = None) -> Self:
        self._command, self._environ = [str(part) for part in command], {**os.environ, **(environ or {})}
        await self.start_again()
        return self

    async def start_again(self) -> None:
        with (self.folder / "log").open("ab") as output:
            self.process = psutil.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self._environ,
                cwd=ROOT,
            )
        self.bench.stack.push_async_callback(asyncio.to_thread, _end, self.process)
        async with asyncio.timeout(_START_SECONDS):
            while self.process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                    return
                await asyncio.sleep(0.05)
        raise RuntimeError(f"{self._command[0]} did not start:\n{self.log()}")

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Client:
        return Client(self.bench.http, self.url / "mcp")

    def cpu_seconds(self) -> float:
        """Of all its threads. Its children are upstreams, and do not count."""
        times = self.process.cpu_times()
        return times.user + times.system

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    async def settle(self) -> None:
        """Wait until it has done all the work that the calls so far have caused."""


def _end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except psutil.TimeoutExpired:
            process.kill()
            process.wait()


async def start_echo(bench: Bench) -> Program:
    echo = Program(bench)
    return await echo.start(sys.executable, "-m", "benchmarks.load.echo_web", echo.port)
