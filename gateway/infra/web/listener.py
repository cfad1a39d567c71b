"""Accepts clients' connections, and drops those that hold a descriptor for nothing."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Collection

from adapters.tasks import Tasks
from gateway.infra import descriptors
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.http_protocol import HttpProtocol

logger = logging.getLogger(__name__)

_ACCEPTS_PER_ROUND = 32
_RETRY_SECONDS = 0.1


class Listener:
    """Takes the place of the event loop's server.

    uvloop's accepts one connection a round, so that a newcomer waits behind a flood's, and it closes
    connections without a word when descriptors run out. Here they stay in the backlog until there is room.
    """

    def __init__(
        self,
        listening: socket.socket,
        protocol: Callable[[], HttpProtocol],
        open_ones: Collection[HttpProtocol],
    ) -> None:
        self._socket, self._protocol, self._connections = listening, protocol, open_ones
        self._tasks, self._logged = Tasks(), RateLimiter()
        self._has_failed = False

    def start(self) -> None:
        self._socket.setblocking(False)
        self._tasks.spawn(self._accept_forever())

    async def _accept_forever(self) -> None:
        while True:
            try:
                self._serve((await asyncio.get_running_loop().sock_accept(self._socket))[0])
                for _ in range(_ACCEPTS_PER_ROUND - 1):
                    self._serve(self._socket.accept()[0])
                await asyncio.sleep(0)
            except (BlockingIOError, ConnectionError):  # nobody else waits, or one has left already
                continue
            except OSError as error:
                self._has_failed = True
                if descriptors.is_shortage(error):
                    self._report_shortage()
                elif not self._logged.try_acquire("other", per_minute=1):
                    logger.warning("A connection was not accepted: %s", error.strerror)
                await asyncio.sleep(_RETRY_SECONDS)

    def _serve(self, accepted: socket.socket) -> None:
        self._tasks.spawn(self._connect(accepted)).add_done_callback(
            lambda task: accepted.close() if task.cancelled() else None
        )

    async def _connect(self, accepted: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(self._protocol, accepted)
        except OSError:  # the client has left
            accepted.close()

    def keep_house(self) -> None:
        """Drop the connections that have stalled, and log a shortage of descriptors. Call this regularly."""
        if is_short := descriptors.are_nearly_used_up():
            self._report_shortage()
        is_crowded = is_short or self._has_failed or len(self._connections) > descriptors.limit() / 2
        self._has_failed, now = False, time.monotonic()
        for connection in list(self._connections):
            connection.drop_if_stalled(now, is_crowded=is_crowded)

    def _report_shortage(self) -> None:
        if not self._logged.try_acquire("shortage", per_minute=1):
            logger.warning(
                "The limit of %d open files is reached, with %d connections from clients. New clients have "
                "to wait, and connecting to servers fails. %s",
                descriptors.limit(),
                len(self._connections),
                descriptors.HOW_TO_RAISE,
            )

    async def close(self) -> None:
        await self._tasks.cancel()
        self._socket.close()
