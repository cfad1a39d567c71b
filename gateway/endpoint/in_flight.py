"""Counts the calls in flight, to refuse those past the limit and to let the rest finish at shutdown."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Self

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol.errors import RpcError
from gateway.access.identity import User
from gateway.config.current import CurrentConfig
from gateway.endpoint.call import Call
from gateway.endpoint.messages import HttpRpcError


def busy(text: str) -> HttpRpcError:
    return HttpRpcError(503, text, INTERNAL_ERROR, headers={"retry-after": "1"})


class InFlightCalls:
    def __init__(self, current: CurrentConfig) -> None:
        self.draining = False
        self._current = current
        self.count = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._running: dict[asyncio.Task[None], Call] = {}

    def refuse_if_draining(self) -> None:
        if self.draining:
            raise busy("The gateway is shutting down. Nothing ran; try again.")

    def slot(self, *, resuming: bool = False) -> Self:
        """Admit a call, or raise a 503. Hold the returned slot until the response is written.

        A retry that resumes a parked call is always admitted, since it lets that call end.
        """
        if not resuming:
            self.refuse_if_draining()
            if self.count >= (limit := self._current.config.limits.max_calls_in_flight):
                raise busy(f"{limit} calls are in flight (limits.maxCallsInFlight). Nothing ran; try again.")
        return self

    def __enter__(self) -> None:
        self.count += 1
        self._idle.clear()

    def __exit__(self, *exception: object) -> None:
        self.count -= 1
        if not self.count:
            self._idle.set()

    def start(self, call: Call, work: Coroutine[Any, Any, None]) -> None:
        """Run `work`, which answers the call unless it is cancelled."""
        call.task = asyncio.create_task(work)
        self._running[call.task] = call
        call.task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        call = self._running.pop(task)
        if task.cancelled():
            call.fail(call.interruption)

    def end_those_of(self, is_meant: Callable[[User], bool]) -> None:
        """Cancel the calls of the matching users, including parked calls."""
        for call in self._running.values():
            if is_meant(call.user):
                text = "Your access changed during the call. It may have run."
                call.interruption = RpcError(INTERNAL_ERROR, text)
                call.task.cancel()

    async def drain(self) -> None:
        """Take no new calls, and wait for those in flight for as long as the configuration allows."""
        self.draining = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), self._current.config.limits.drain_timeout / 1000)

    async def close(self) -> None:
        self.draining = True
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)
