"""Credential checks wait for no other work, and a flood of wrong ones costs few queries."""

import asyncio
import threading

from gateway.access.identity import tokens
from gateway.store.batching import BatchedLookup
from gateway.store.workers import Workers
from tests.support.signin import status_with


async def test_a_new_key_is_checked_while_every_other_thread_is_taken(gateway, database):
    gw, released = await gateway({}, team=True, environ=database), threading.Event()
    key, store = gw.key("ann"), gw.gateway.store

    def occupy():
        with store.database.read():
            released.wait(20)

    jobs = [store.writing.run(occupy, owner=str(number)) for number in range(20)]
    jobs += [asyncio.to_thread(released.wait, 20) for _ in range(40)]
    busy = asyncio.gather(*jobs)
    try:
        assert [await status_with(gw, each) for each in (key, tokens.mint(tokens.KEY))] == [200, 401]
        assert not busy.done()
    finally:
        released.set()
        await busy


async def test_a_crowd_is_answered_by_a_few_queries():
    queries = []

    def find(keys):
        queries.append(keys)
        return {key: key.upper() for key in keys if key == "right"}

    lookup = BatchedLookup(Workers("test", 2, 5), find)
    answers = await asyncio.gather(*(lookup.get(f"wrong{n}") for n in range(900)), lookup.get("right"))
    assert (answers, len(queries)) == ([None] * 900 + ["RIGHT"], 2)
