import asyncio

from gateway.endpoint.fair_queue import FREE_PER_ROUND, FairQueue


def send(queue, order, sender, count, **options):
    async def request(number):
        if await queue.wait(sender, **options):
            order.append((sender, number))

    return [asyncio.create_task(request(number)) for number in range(count)]


async def test_a_flood_keeps_its_order_and_delays_nobody_else():
    queue, order = FairQueue(), []
    await asyncio.gather(*send(queue, order, "eve", 500), *send(queue, order, "ann", 1))
    assert order.index(("ann", 0)) == FREE_PER_ROUND
    assert [number for sender, number in order if sender == "eve"] == list(range(500))


async def test_floods_take_turns():
    queue, order = FairQueue(), []
    await asyncio.gather(*send(queue, order, "eve", 500), *send(queue, order, "fay", 50))
    assert order.index(("fay", 49)) < 105


async def test_too_many_waiting_are_refused_and_one_that_leaves_holds_up_nobody():
    queue, order = FairQueue(), []
    requests = send(queue, order, "eve", 50, max_waiting=10)
    await asyncio.sleep(0)
    requests[FREE_PER_ROUND + 5].cancel()
    await asyncio.wait(requests)
    assert len(order) == FREE_PER_ROUND + 9
