import asyncio
import threading

import pytest

from gateway.store import StoreError, Workers
from tests.support.harness import until


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


async def test_one_owner_leaves_threads_for_the_others(gate):
    workers = Workers("test", 2, 20)
    stuck = [asyncio.create_task(workers.run(gate.wait, owner="ann")) for _ in range(5)]
    await asyncio.sleep(0)
    assert await workers.run(len, "abc", owner="bob") == 3
    gate.set()
    assert await asyncio.gather(*stuck) == [True] * 5


async def test_owners_take_turns(gate):
    workers, order = Workers("test", 1, 20), []
    jobs = [workers.run(gate.wait), *(workers.run(order.append, name, owner=name) for name in "aaabbc")]
    await asyncio.gather(*jobs, opening(gate))
    assert "".join(order) == "abcaba"


async def opening(gate):
    gate.set()


async def test_a_wait_has_a_bound_and_a_job_that_was_given_up_never_starts(gate):
    workers, ran = Workers("test", 1, 0.05), []
    for job in (gate.wait, lambda: ran.append("late")):
        with pytest.raises(StoreError, match=r"within 0\.05 s"):
            await workers.run(job)
    gate.set()
    last = asyncio.create_task(workers.run(ran.append, "next"))
    await asyncio.wait([last])
    await until(lambda: ran or last.exception())
    assert "late" not in ran


async def test_closing_ends_present_and_later_waits(gate):
    workers = Workers("test", 1, 600)
    stuck = asyncio.create_task(workers.run(gate.wait))
    await asyncio.sleep(0)
    workers.close_in(0.01)
    for wait in (stuck, workers.run(int)):
        with pytest.raises(StoreError, match="before the gateway stopped"):
            await wait


async def test_a_jobs_own_error_reaches_its_caller():
    def fail():
        raise TimeoutError("mine")

    with pytest.raises(TimeoutError, match="mine"):
        await Workers("test", 1, 20).run(fail)
