"""Starts `toolbooth` as a process, by way of `fork_server.py` where that makes no difference to it.

Importing the libraries takes most of a start. A forked process has them already, and is otherwise like any
other: it runs the installed script, imports the gateway, takes signals and exits by itself.
"""

import asyncio
import atexit
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

TOOLBOOTH = str(Path(sys.executable).with_name("toolbooth"))

UNFORKED = {"PYTHONHASHSEED": "random"}
"""Add this to an environment to start a new interpreter. Forked ones all order their sets alike."""

_USUAL_ENVIRONMENT = dict(os.environ)
# Variables that nothing in the fork server reads. Loading the model sets an HF_ and an ORT_ one for good.
_READ_AFTER_FORK = ("TOOLBOOTH_", "PYTEST_", "HF_", "ORT_")
_LONGEST_LINE = 1 << 24


async def launch(*arguments, environ=None, cwd=None, stderr=subprocess.PIPE):
    """Returns a process with a pipe for each stream. `environ` is added to this process's environment."""
    arguments, environment = [*map(str, arguments)], {**os.environ, **(environ or {})}
    changed = {name for name, _ in environment.items() ^ _USUAL_ENVIRONMENT.items()}
    # Python and the libraries read their own variables as they start, which a fork would be too late for.
    if sys.platform == "linux" and all(name.startswith(_READ_AFTER_FORK) for name in changed):
        return await _Forked().start([arguments, environment, str(cwd or Path.cwd())], stderr)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return await asyncio.create_subprocess_exec(
        TOOLBOOTH, *arguments, **pipes, env=environment, cwd=cwd, limit=_LONGEST_LINE
    )


@cache
def _fork_server():
    """The process and the socket to it. It ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), TOOLBOOTH],
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_USUAL_ENVIRONMENT,
        )
    atexit.register(server.wait)
    atexit.register(ours.close)
    return server, ours


class _Forked:
    """What the tests use of `asyncio.subprocess.Process`."""

    returncode = None

    async def start(self, request, stderr):
        server, requests = _fork_server()
        (its_input, stdin), stdout, errors, news = (os.pipe() for _ in range(4))
        streams = [its_input, stdout[1], stdout[1] if stderr == subprocess.STDOUT else errors[1]]
        socket.send_fds(requests, [json.dumps(request).encode()], [*streams, news[1]])
        for descriptor in (its_input, stdout[1], errors[1], news[1]):
            os.close(descriptor)
        loop = asyncio.get_running_loop()
        self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, _for_uvloop(stdin, "wb"))
        self.stdout, self.stderr, self._news = [await _reader(pipe[0]) for pipe in (stdout, errors, news)]
        pid = await self._news.readline()
        assert pid, f"The fork server has failed:\n{server.stdout.read().decode()}"
        self.pid, self._ended = int(pid), asyncio.create_task(self._follow())
        return self

    async def _follow(self):
        self.returncode = int(await self._news.read())
        self.stdin.close()

    async def wait(self):
        await asyncio.shield(self._ended)
        return self.returncode

    async def communicate(self):
        output = await asyncio.gather(self.stdout.read(), self.stderr.read())
        await self.wait()
        return output

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _for_uvloop(descriptor, mode):
    """uvloop closes the descriptor and then the file. By then a thread may have the same number."""
    return os.fdopen(descriptor, mode, 0, closefd=False)


async def _reader(descriptor):
    reader = asyncio.StreamReader(_LONGEST_LINE)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), _for_uvloop(descriptor, "rb")
    )
    return reader
