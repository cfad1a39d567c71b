"""Spreads bulk work over many turns of the event loop, so that a small call never waits behind all of it."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Hashable
from weakref import WeakKeyDictionary

_GAP_SECONDS = 0.001


class Turns:
    """Lets one waiter go on each millisecond, or on each turn of the loop if those take longer.

    The queues are served in rotation, so a short one is not held up by a long one.
    """

    def __init__(self) -> None:
        self._queues: OrderedDict[Hashable, deque[asyncio.Future[None]]] = OrderedDict()
        self._is_taken = False

    async def wait(self, queue: Hashable) -> None:
        if not self._is_taken:
            self._take()
            return
        waiter = asyncio.get_running_loop().create_future()
        self._queues.setdefault(queue, deque()).append(waiter)
        await waiter

    def _take(self) -> None:
        self._is_taken = True
        asyncio.get_running_loop().call_later(_GAP_SECONDS, self._pass_on)

    def _pass_on(self) -> None:
        self._is_taken = False
        while self._queues and not self._is_taken:
            queue, waiters = self._queues.popitem(last=False)
            waiter = waiters.popleft()
            if waiters:
                self._queues[queue] = waiters
            if not waiter.done():
                waiter.set_result(None)
                self._take()


_TURNS: WeakKeyDictionary[asyncio.AbstractEventLoop, Turns] = WeakKeyDictionary()


async def turn(queue: Hashable) -> None:
    """Wait in a queue of the running loop's `Turns`. Do about a millisecond's work with each turn."""
    if (turns := _TURNS.get(loop := asyncio.get_running_loop())) is None:
        turns = _TURNS[loop] = Turns()
    await turns.wait(queue)
