"""Counts each person's calls in flight, to refuse those past a limit and let the rest finish at shutdown."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol.errors import RpcError
from gateway.access.identity import User
from gateway.config.current import CurrentConfig
from gateway.endpoint.call import Call
from gateway.endpoint.messages import HttpRpcError
from gateway.infra.expiry_timer import ExpiryTimer
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.shares import Held, Tally, has_used_share

logger = logging.getLogger(__name__)

CANCELLING_SECONDS = 3.0
"""How long shutdown waits for the calls that it has cancelled."""

_TRY_AGAIN = "Nothing ran; try again."


def busy(text: str, status: int = 503) -> HttpRpcError:
    """A refusal for now: 503 if the gateway is full, and 429 if the client has used its own share."""
    return HttpRpcError(status, text, INTERNAL_ERROR, headers={"retry-after": "1"})


def _interrupt(call: Call, cause: str) -> None:
    call.interruption = RpcError(INTERNAL_ERROR, f"{cause} during the call. It may have run.")
    call.task.cancel()


class InFlightCalls:
    def __init__(self, current: CurrentConfig) -> None:
        self.draining = False
        self.parked = Tally()
        """The parked calls of each user. They count towards the user's limit, but not the gateway's."""
        self._current = current
        self._calls, self._arriving = Tally(), Tally()
        self._running: dict[asyncio.Task[None], Call] = {}
        self._logged = RateLimiter()

    @property
    def count(self) -> int:
        return self._calls.total

    def refuse_if_draining(self) -> None:
        if self.draining:
            raise busy(f"The gateway is shutting down. {_TRY_AGAIN}")

    def slot(self, user: str) -> Held:
        """Admit a call, or raise a 429 or 503. Hold the returned slot until the response is written."""
        self.refuse_if_draining()
        config, total = self._current.config, self._calls.total
        held = self._calls.of(user) + self.parked.of(user) + self._arriving.of(user)
        if (limit := self._limit_per_user()) and held >= limit:
            raise self._refusal(user, f"{limit} calls in flight (limits.maxCallsPerUser)")
        if total >= (limit := config.limits.max_calls_in_flight):
            raise busy(f"{limit} calls are in flight (limits.maxCallsInFlight). {_TRY_AGAIN}")
        if config.auth.enabled and has_used_share(held := self._calls.of(user), total, limit):
            raise self._refusal(user, f"{held} calls in flight, a full share of limits.maxCallsInFlight")
        return Held(self._calls, user)

    def slot_to_resume(self, user: str) -> Held:
        """Admit the retry that resumes a parked call. It is never refused, since it lets that call end."""
        return Held(self._calls, user)

    def slot_to_forward(self, user: str) -> Held:
        """Admit a retry for another replica to judge. It may hold an answer, so it can exceed the limit."""
        if (limit := self._limit_per_user()) and self._calls.of(user) >= 2 * limit:
            raise self._refusal(user, f"over {limit} calls in flight (limits.maxCallsPerUser)")
        return Held(self._calls, user)

    def slot_to_arrive(self, user: str) -> Held | None:
        """Count a request while its body arrives. Return None if the user has too many of those.

        The user's calls are no reason to refuse it, because it may be a cancellation or an answer.
        """
        limit = self._limit_per_user()
        return None if limit and self._arriving.of(user) >= limit else Held(self._arriving, user)

    def too_many_arriving(self, user: str) -> HttpRpcError:
        return self._refusal(user, "too many requests that are still arriving (limits.maxCallsPerUser)")

    def _limit_per_user(self) -> int | None:
        """Without sign-in there is nobody to leave room for, so only a limit that was set applies."""
        config = self._current.config
        applies = config.auth.enabled or config.limits.is_set("max_calls_per_user")
        return config.limits.max_calls_per_user if applies else None

    def _refusal(self, user: str, what: str) -> HttpRpcError:
        if not self._logged.try_acquire(user, per_minute=1):
            logger.warning("Requests of %s are refused, for having %s.", user, what)
        return busy(f"You have {what}. Nothing ran; try again when one has ended.", 429)

    def start(self, call: Call, work: Coroutine[Any, Any, None]) -> None:
        """Run `work`, which answers the call unless it is cancelled."""
        call.task = asyncio.create_task(work)
        self._running[call.task] = call
        call.task.add_done_callback(self._ended)
        if (expires := call.user.credential.key_expires) < math.inf:
            timer = ExpiryTimer(expires, lambda: _interrupt(call, "Your key expired"))
            call.task.add_done_callback(lambda _: timer.cancel())

    def _ended(self, task: asyncio.Task[None]) -> None:
        if (call := self._running.pop(task, None)) and task.cancelled():
            call.fail(call.interruption)

    def end_those_of(self, is_meant: Callable[[User], bool]) -> None:
        """Cancel the calls of the matching users, including parked calls."""
        for call in self._running.values():
            if is_meant(call.user):
                _interrupt(call, "Your access changed")

    async def drain(self) -> None:
        """Take no new calls, and wait for those in flight for as long as the configuration allows."""
        self.draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(self._current.config.limits.drain_timeout / 1000):
                while self.count:
                    await asyncio.sleep(0.01)

    async def close(self) -> None:
        """Cancel the calls that are left. One that does not end is answered in its place, and abandoned."""
        self.draining = True
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=CANCELLING_SECONDS)
        if self._running:
            logger.warning("%d calls did not end when they were cancelled.", len(self._running))
        while self._running:
            task, call = self._running.popitem()
            task.cancel()
            call.fail(call.interruption)
