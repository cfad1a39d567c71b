"""Long work leaves the loop to others, and those who have such work take turns."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from adapters import turns


@pytest.fixture(autouse=True)
def slow_steps(monkeypatch):
    """A clock by which each step takes longer than a round, and not so long that a rest follows."""
    ticks = itertools.count()
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: next(ticks) * 0.006))
    monkeypatch.setattr(turns, "_LONG_SECONDS", float("inf"))


async def work_as(name, steps, done):
    def work():
        for _ in range(steps):
            done.append(name)
            yield
        return name

    turns.worker.set(name)
    return await turns.in_turns(work())


async def test_the_loop_runs_between_steps_however_many_tasks_wait():
    done = []
    working = asyncio.gather(*(work_as("a", 3, done) for _ in range(20)))
    await asyncio.sleep(0)
    while not working.done():
        before = len(done)
        await asyncio.sleep(0)
        assert len(done) - before <= 1
    assert (working.result(), len(done)) == (["a"] * 20, 60)


async def test_a_worker_with_many_tasks_gets_no_more_turns_than_one_with_a_single_task():
    done = []
    await asyncio.gather(*(work_as("many", 5, done) for _ in range(20)), work_as("one", 5, done))
    assert done[done.index("one") :][:10].count("one") == 5


async def test_a_cancelled_task_gives_up_its_turn():
    done = []
    leaving, staying = (asyncio.ensure_future(work_as(name, 5, done)) for name in "ab")
    await asyncio.sleep(0)
    leaving.cancel()
    assert (await staying, done.count("a"), done.count("b")) == ("b", 1, 5)
