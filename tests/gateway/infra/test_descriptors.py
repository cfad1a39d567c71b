"""The limit on open files is raised at start, and a shortage is said."""

import asyncio
import re
import sys

import psutil
import pytest

from tests.support.harness import Process
from tests.support.launching import TOOLBOOTH

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")


class Limited(Process):
    soft, hard = 256, 256

    async def launch(self, *arguments, environ=None):
        shell = f'ulimit -Sn {self.soft} && ulimit -Hn {self.hard} && exec "$@"'
        self.output = ""
        self.process = await asyncio.create_subprocess_exec(
            *("sh", "-c", shell, "sh", TOOLBOOTH, *arguments), stdout=-1, stderr=-2, cwd=self.folder
        )
        self.stack.push_async_callback(self._end)


@pytest.fixture
def limited(cleanup, tmp_path):
    cleanup.push_async_callback((running := Limited(tmp_path / "limited")).stop)
    return running


async def test_a_low_soft_limit_is_raised_without_a_word(limited):
    limited.hard = 1024
    await limited.start({})
    assert psutil.Process(limited.process.pid).rlimit(psutil.RLIMIT_NOFILE) == (1024, 1024)
    assert "open files" not in limited.output


async def test_a_low_hard_limit_is_named_and_silent_sockets_make_way(limited):
    await limited.start({}, team=True)
    assert re.search(r"limit of 256 open files is too low.*ulimit -Hn", limited.output)
    port = limited.url.rpartition(":")[2]
    silent = [await asyncio.open_connection("127.0.0.1", port) for _ in range(260)]
    await limited.says("The limit of 256 open files is reached")
    assert (await limited.http.get(f"{limited.url}/healthz")).status == 200
    for _, writer in silent:
        writer.close()
