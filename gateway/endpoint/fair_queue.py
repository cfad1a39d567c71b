"""Shares the time of the event loop, so that a flood of requests delays only those who send it.

The loop runs all that is ready before it looks at the sockets again, and a call needs about ten such
rounds. If every round served a flood's hundreds of requests, everybody's calls would wait for thousands.
"""

import asyncio
import time
from collections import deque
from collections.abc import Hashable

FREE_PER_ROUND = 16
MAX_WAITING = 5000

_ROUND_SECONDS = 0.005
_SLOWEST_PACE, _FIRST_PACE, _FASTEST_PACE = 0.25, 8.0, 16.0  # in turns a round


class FairQueue:
    """Lets each sender start a few requests in a round of the loop. The rest wait, in order.

    Senders who wait take turns, at a pace that keeps the rounds short, whatever a request costs. The loop
    never rests meanwhile, so a flood loses no more than the time that others use.
    """

    def __init__(self) -> None:
        self._started: dict[Hashable, int] = {}
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._pace, self._due = _FIRST_PACE, 0.0
        self._round_began: float | None = None

    async def wait(self, sender: Hashable, max_waiting: int = MAX_WAITING) -> bool:
        """Wait for the sender's turn. Return False at once if `max_waiting` of its requests wait already."""
        if not self._started and not self._waiting:
            asyncio.get_running_loop().call_soon(self._next_round)
        if (queue := self._waiting.get(sender)) is None:
            if (started := self._started.get(sender, 0)) < FREE_PER_ROUND:
                self._started[sender] = started + 1
                return True
            queue = self._waiting[sender] = deque()
        if len(queue) >= max_waiting:
            return False
        queue.append(turn := asyncio.get_running_loop().create_future())
        await turn
        return True

    def _next_round(self) -> None:
        if self._waiting:
            self._set_pace()
            # In a crowd, rounds are long whatever the pace. Those who wait still get a part of them.
            self._due += max(self._pace, len(self._started) / 4)
            while self._waiting and self._due >= 1:
                self._give_turn()
        self._started.clear()
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._next_round)
        else:
            self._pace, self._due, self._round_began = _FIRST_PACE, 0.0, None

    def _set_pace(self) -> None:
        began, self._round_began = self._round_began, time.perf_counter()
        if began is not None:
            change = min(1.5, _ROUND_SECONDS / max(self._round_began - began, 1e-6))
            self._pace = max(_SLOWEST_PACE, min(self._pace * change, _FASTEST_PACE))

    def _give_turn(self) -> None:
        queue = self._waiting.pop(sender := next(iter(self._waiting)))
        if not (turn := queue.popleft()).cancelled():
            turn.set_result(None)
            self._due -= 1
        if queue:
            self._waiting[sender] = queue  # behind the other senders
