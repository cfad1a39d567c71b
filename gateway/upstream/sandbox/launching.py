"""Starts a program by way of the launcher, with a temporary folder that lasts as long as the process."""

import asyncio
import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from adapters.protocol.errors import UpstreamError
from adapters.transports.base import Receiver
from adapters.transports.stdio import StdioTransport
from gateway.upstream.sandbox.grants import Grant
from gateway.upstream.sandbox.paths import real

_LAUNCHER = str(Path(__file__).with_name("launcher.py"))


@dataclass(frozen=True)
class Plan:
    """All that the launcher is told."""

    command: Sequence[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: Path
    grants: Sequence[Grant]
    network: bool
    abi: int
    temporary: Path
    """Where the process's temporary folder is made. No child may write here."""


class Launch:
    """One process's command line and temporary folder."""

    def __init__(self, plan: Plan) -> None:
        name = secrets.token_hex(8)
        self._folder = real(plan.temporary) / name
        # The folder lies among its owner's, where no `read` can reach it. It goes by a short link, because
        # browsers put sockets in it, and a socket's path has at most 107 bytes.
        self._link = Path(tempfile.gettempdir(), f"toolbooth-{name}")
        told = {
            "grants": [*plan.grants, (self._folder, "write")],
            "env": {**plan.env, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), self._link)},
            "cwd": plan.cwd,
            "network": plan.network,
            "abi": plan.abi,
        }
        self.command = (sys.executable, "-I", _LAUNCHER, *plan.command)
        self.env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        self.env["TOOLBOOTH_SANDBOX"] = json.dumps(told, default=str)

    def create(self) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True)
            self._link.symlink_to(self._folder)
        except OSError as error:
            raise UpstreamError(f"its temporary folder cannot be created: {error.strerror}") from None

    async def remove(self) -> None:
        with suppress(OSError):
            self._link.unlink()
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)


class SandboxedTransport(StdioTransport):
    def __init__(self, plan: Plan, *, max_message_bytes: int, on_stderr: Callable[[bytes], None]) -> None:
        self._sandboxed = launch = Launch(plan)
        python, *args = launch.command
        super().__init__(
            python, args, launch.env, "/", max_message_bytes=max_message_bytes, on_stderr=on_stderr
        )

    async def open(self, receiver: Receiver) -> None:
        self._sandboxed.create()
        await super().open(receiver)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            await self._sandboxed.remove()
