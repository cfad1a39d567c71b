"""Starts a program by way of the launcher, with a temporary folder that lasts as long as the process."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adapters.transports.base import Receiver
from adapters.transports.stdio import StdioTransport
from gateway.upstream.sandbox.grants import Grant
from gateway.upstream.sandbox.paths import real
from gateway.upstream.sandbox.temporary import TemporaryFolder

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
        self.temporary = temporary = TemporaryFolder(real(plan.temporary) / secrets.token_hex(8))
        told = {
            "grants": [*plan.grants, (temporary.path, "write")],
            "env": {**plan.env, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary.link)},
            "cwd": plan.cwd,
            "network": plan.network,
            "abi": plan.abi,
        }
        self.command = (sys.executable, "-I", _LAUNCHER, *plan.command)
        self.env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        self.env["TOOLBOOTH_SANDBOX"] = json.dumps(told, default=str)


class SandboxedTransport(StdioTransport):
    def __init__(self, plan: Plan, *, max_message_bytes: int, on_stderr: Callable[[bytes], None]) -> None:
        launch = Launch(plan)
        self._temporary = launch.temporary
        python, *args = launch.command
        super().__init__(
            python, args, launch.env, "/", max_message_bytes=max_message_bytes, on_stderr=on_stderr
        )

    async def open(self, receiver: Receiver) -> None:
        self._temporary.create()
        await super().open(receiver)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            await asyncio.to_thread(self._temporary.remove)
