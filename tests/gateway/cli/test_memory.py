"""Giving freed memory back. It runs in a process of its own, since it changes the whole heap."""

import platform
import subprocess
import sys

import pytest

from gateway.cli.memory import is_collection_due

PROGRAM = """
import asyncio, gc, sys, psutil
from gateway.cli import memory, process

def megabytes():
    return psutil.Process().memory_info().rss >> 20

def fill():
    return [b"x" * 20_000 for _ in range(2_500)]  # each too small to be mapped singly

async def between_kept_blocks():
    return fill()[::-50]

async def by_a_worker_thread():
    bytes(30 << 20)  # after freeing a block of this size, as loading a model does, glibc keeps twice as much
    await asyncio.to_thread(lambda: len(fill()))

async def in_old_cycles():
    await asyncio.sleep(0)  # for the chore to note the size at the start
    cycle = fill()
    cycle.append(cycle)
    gc.collect()

async def main():
    before = megabytes()
    kept = await globals()[sys.argv[1]]()
    async with asyncio.timeout(20):
        while megabytes() > before + 10:
            await asyncio.sleep(0.01)
    print("released")

memory._RELEASE_SECONDS = 0.01
process.run(main())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has malloc_trim")
@pytest.mark.parametrize("freed", ["between_kept_blocks", "by_a_worker_thread", "in_old_cycles"])
def test_freed_memory_goes_back_to_the_system(freed):
    ran = subprocess.run([sys.executable, "-c", PROGRAM, freed], capture_output=True, text=True, check=False)
    assert (ran.stdout, ran.stderr) == ("released\n", "")


@pytest.mark.parametrize(
    ("pause_seconds", "load", "grown_megabytes", "is_due"),
    [
        (0.02, 1, 2, True),
        (0.02, 0, 0, False),
        (1, 0.5, 400, False),
        (1, 0, 10, False),
        (1, 0, 50, True),
        (1, 1, 800, True),
    ],
)
def test_a_long_collection_waits_for_a_lull_unless_memory_is_at_stake(
    pause_seconds, load, grown_megabytes, is_due
):
    assert is_collection_due(pause_seconds, load, grown_megabytes << 20) == is_due
