"""The bystander benchmark's instruments. Its cases are too large to be tests."""

import asyncio
import subprocess
import sys
import time

import psycopg
import pytest

from benchmarks.bystander.__main__ import judge
from benchmarks.bystander.caller import cpu_clock
from benchmarks.bystander.stage import Stage
from benchmarks.load.deployment import KEYWORDS_ONLY
from benchmarks.load.postgres import Relay, count
from benchmarks.load.programs import open_bench
from benchmarks.load.report import Checks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark uses Linux's CPU clocks")

BURN_ON_A_THREAD = """
import sys, threading, time
def burn():
    while time.thread_time() < 0.2: pass
    print(flush=True)
threading.Thread(target=burn).start()
sys.stdin.read()
"""


def test_the_clock_counts_another_process_with_all_its_threads():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BURN_ON_A_THREAD], **pipes) as process:
        process.stdout.readline()
        spent = time.clock_gettime(cpu_clock(process.pid))
    assert 0.2 <= spent < 0.6


async def test_a_refused_bystander_fails_the_case_with_the_reason(capsys):
    checks = Checks()
    async with open_bench() as bench:
        stage = Stage(bench, limits={"callsPerMinute": 3}, **KEYWORDS_ONLY)
        await stage.serve({})
        async with stage.watched():
            pass
    judge("strict", stage, checks)
    assert checks.exit_status == 1
    refusals = capsys.readouterr().out.splitlines()[0]
    assert refusals.startswith("FAILED strict")
    assert "callsPerMinute" in refusals


async def test_the_relay_loses_the_reply_to_a_commit_that_took_effect(postgres_url):
    def write(url):
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE notes AS SELECT 'marked' AS text")

    async with open_bench() as bench:
        relay = await Relay(postgres_url).start(bench)
        relay.lose_commit_of([b"marked"])
        with pytest.raises(psycopg.OperationalError):
            await asyncio.to_thread(write, relay.url)
    assert count(postgres_url, "SELECT count(*) FROM notes") == 1
