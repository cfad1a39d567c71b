"""Keeps one connection open: restarts it with backoff, and says why while it is down."""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from adapters.client.connection import Connection
from adapters.protocol.errors import NotDelivered, NotRun, Unauthorized, UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from adapters.tasks import Tasks, first_of
from adapters.turns import CHORE, turn
from gateway.infra.events.bus import EventBus
from gateway.upstream.pool.capacity import RECENT_SECONDS, Capacity
from gateway.upstream.pool.connector import Connector, launches
from gateway.upstream.pool.events import Connected, Failed, Notified
from gateway.upstream.pool.failures import AuthRequired, Down, Failure, Unavailable
from gateway.upstream.pool.process_slots import ProcessSlots
from gateway.upstream.pool.stderr import StderrTail, scrub
from gateway.upstream.pool.troubles import Troubles
from gateway.upstream.registry import ConnectionSpec

logger = logging.getLogger(__name__)
T = TypeVar("T")

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30.0
_STABLE_SECONDS = 10.0
_RESTARTS_SECONDS = 60.0
_RETRYING = "The gateway is retrying now."


def backoff(failures: int) -> float:
    """Seconds to wait after so many failures in a row."""
    return min(_FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 16), _LONGEST_PAUSE_SECONDS) if failures else 0


def _asked_wait(error: UpstreamError) -> str:
    seconds = error.refusal and error.refusal.retry_after
    return f"It asks to wait {math.ceil(seconds)} s before trying again." if seconds else ""


State = Literal["connecting", "up", "down", "locked", "idle"]


@dataclass(frozen=True)
class Surroundings:
    """What the pool gives to all its connections."""

    connector: Connector
    bus: EventBus
    slots: ProcessSlots
    troubles: Troubles
    shared_owner: str
    retire: Callable[["SupervisedConnection"], None]
    fragile: set[str] = field(default_factory=set)
    """The servers whose children start without the era probe."""
    reached_at: dict[str, float] = field(default_factory=dict)
    """For each server, when a connection to it last opened."""


@dataclass(frozen=True)
class ConnectionStatus:
    state: State
    transport: str | None
    revision: str | None
    stderr: list[str]


class SupervisedConnection:
    def __init__(
        self,
        server: str,
        owner: str,
        spec: ConnectionSpec,
        pool: Surroundings,
        capacities: Sequence[Capacity["SupervisedConnection"]],
    ) -> None:
        self.capacities = capacities
        """The limits that it counts against."""
        self.is_retired = False
        self.server, self.owner, self.spec = server, owner, spec
        self.created = self.last_used = time.monotonic()
        self._secrets = spec.secrets  # the owner's personal secrets are added on connecting
        self._auth_refusals = 0
        self._wanted: asyncio.Future[None] | None = None  # set while the next start waits for a use
        self._is_locked = False
        self._has_been_called = False
        self._has_served = False  # an answered call shows that a later exit is no crash loop
        self._pool, self._bus, self._fragile = pool, pool.bus, pool.fragile
        self._holders = self._waiters = 0
        self._is_child = launches(spec)
        self._connection: Connection | None = None
        self._successor: Connection | None = None
        self._down_because: Failure | None = None
        self._failed_at = self._retry_at = 0.0
        self._retry_now: asyncio.Future[None] | None = None
        self._stderr = StderrTail(spec.secrets)
        self._changed = asyncio.Event()
        self._closing = Tasks()
        self._supervisor = Tasks()
        self._supervisor.spawn(self._supervise())

    @property
    def startup_seconds(self) -> float:
        return self.spec.entry.startup_timeout / 1000

    @property
    def busy(self) -> bool:
        return self._holders > 0

    @property
    def in_recent_use(self) -> bool:
        """Whether ending it would lose a session that somebody is likely to miss."""
        is_recent = time.monotonic() - self.last_used < RECENT_SECONDS
        return is_recent and self._has_been_called and self.open_connection is not None

    def __enter__(self) -> "SupervisedConnection":
        """Hold the connection. It is not stopped while anybody holds it."""
        if not self._holders:
            for capacity in self.capacities:
                capacity.held(self)
        self._holders += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._holders -= 1
        if not self._holders:
            for capacity in self.capacities:
                capacity.released(self)
            self._announce()

    @property
    def open_connection(self) -> Connection | None:
        return self._connection if self._connection and not self._connection.failure.done() else None

    async def connection(self) -> Connection:
        """Return the open connection, waiting for a start. Fails at once if the last attempt has failed."""
        if connection := self.open_connection:
            return connection
        refusals = self._auth_refusals
        if self._wanted and not self._wanted.done():
            self._wanted.set_result(None)
        if self._is_reachable_again():
            self._cut_pause_short()
        self._waiters += 1
        try:
            while (connection := self.open_connection) is None:
                if self._auth_refusals > refusals:
                    raise AuthRequired(self.server)
                if outage := self.outage():
                    raise Down(outage)
                await self._changed.wait()
        finally:
            self._waiters -= 1
        return connection

    def _is_reachable_again(self) -> bool:
        """Whether somebody else has connected since this connection last failed to reach the server."""
        is_unreachable = self._down_because is not None and self._down_because.kind == "unreachable"
        return is_unreachable and self._pool.reached_at.get(self.server, 0) > self._failed_at

    def _cut_pause_short(self) -> None:
        self._down_because = None
        if self._retry_now and not self._retry_now.done():
            self._retry_now.set_result(None)

    async def use(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Do a user's `work` on the connection. It is repeated only if it certainly did not run."""
        with self:
            try:
                try:
                    outcome = await work(await self.connection())
                except NotDelivered:
                    outcome = await work(await self.connection())
            except NotDelivered as error:
                failure = self.outage() or self.explain("is down", error, _RETRYING)
                raise Down(failure) from None
            except Unauthorized:
                raise AuthRequired(self.server) from None
            except NotRun as error:
                raise Unavailable(self.explain("did not run this", error, _asked_wait(error))) from None
            except UpstreamError as error:
                advice = f"The call may have run, so it was not repeated. {_asked_wait(error)}".rstrip()
                raise Unavailable(self.explain("gave no answer", error, advice)) from None
            finally:
                self.last_used, self._has_been_called = time.monotonic(), True
                for capacity in self.capacities:
                    capacity.used(self)
            self._has_served = True
            return outcome

    def outage(self) -> Failure | None:
        """Why the server is down and when it is retried, or None if it is not down."""
        if self._down_because is None:
            return None
        seconds = math.ceil(self._retry_at - time.monotonic())
        advice = f"The gateway retries in {seconds} s." if seconds > 0 else _RETRYING
        return replace(self._down_because, advice=advice)

    def explain(self, problem: str, error: UpstreamError, advice: str = "") -> Failure:
        """Turn an error of this connection into a `Failure`, with its secrets masked."""
        reason = scrub(str(error), self._secrets)[:500].rstrip(".")  # cutting first could split a secret
        status = error.refusal.status if error.refusal else None
        return Failure(self.server, problem, reason, error.kind, advice, http_status=status)

    @property
    def state(self) -> State:
        if self.open_connection:
            return "up"
        if self._wanted and not self._wanted.done():
            return "locked" if self._is_locked else "idle"
        return "down" if self._down_because else "connecting"

    def status(self) -> ConnectionStatus:
        if connection := self.open_connection:
            revision = connection.server_info.revision
            return ConnectionStatus("up", connection.kind, revision, self._stderr.lines())
        return ConnectionStatus(self.state, None, None, [] if self._wanted else self._stderr.lines())

    async def _supervise(self) -> None:
        failures = 0
        while True:
            try:
                connection = await self._connect()
            except Unauthorized:
                self._auth_refusals += 1
                await self._wait_until_wanted(locked=True)  # without credentials, a retry is pointless
                continue
            except UpstreamError as error:
                failures += 1
                # Before the handshake a child has seen nobody's data, so its stderr may be shown.
                stderr = self._stderr.last_words()
                failure = replace(self.explain("is down", error), stderr=stderr)
                pause = max(backoff(failures), error.pause)
                if self.owner != self._pool.shared_owner and not self.is_retired:
                    self._pool.troubles.failed(self.owner, "connecting", failure)
            else:
                since = time.monotonic()
                failure = await self._serve(connection)
                if self._has_served or time.monotonic() - since > _STABLE_SECONDS:
                    failures = 0
                pause = backoff(failures)
                failures += 1
            self._report_failure(failure, pause)
            self._retry_now = asyncio.get_running_loop().create_future()
            await first_of(self._retry_now, timeout=pause)
            if not self._is_worth_restarting():
                await self._wait_until_wanted(locked=False)

    def _is_worth_restarting(self) -> bool:
        """A person's connection that has not been used for a while starts again only when it is."""
        if self._waiters or self.is_retired:
            return self._waiters > 0
        is_recent = time.monotonic() - self.last_used < _RESTARTS_SECONDS
        return is_recent or self.busy or self.owner == self._pool.shared_owner

    async def _wait_until_wanted(self, *, locked: bool) -> None:
        self._down_because, self._is_locked = None, locked
        self._wanted = asyncio.get_running_loop().create_future()
        self._announce()
        try:
            await self._wanted
        finally:
            self._wanted = None

    async def _connect(self) -> Connection:
        if successor := self._successor:
            self._successor = None
            return successor
        await turn(CHORE, ("start", self.server, self._waiters > 0))
        if not self._is_child:
            return await self._open(skip_probe=False)
        await self._pool.slots.acquire()
        try:
            return await self._launch()
        except BaseException:
            self._pool.slots.release()  # a connection that fails to open has ended its child
            raise

    async def _launch(self) -> Connection:
        skip_probe = self.server in self._fragile
        try:
            connection = await self._open(skip_probe=skip_probe)
        except UpstreamError as error:
            # A child that stays silent may have choked on the probe, so every other start is without it.
            if error.kind == "timeout" and not skip_probe:
                self._fragile.add(self.server)
            elif skip_probe:
                self._fragile.discard(self.server)
            raise
        if connection.skipped_probe:
            self._fragile.add(self.server)
        return connection

    async def _open(self, *, skip_probe: bool) -> Connection:
        stderr = StderrTail(self._secrets)
        try:
            async with asyncio.timeout(self.startup_seconds):
                spec, bearer = await self._pool.connector.prepare(self.spec, self.owner)
                self._secrets, stderr = spec.secrets, StderrTail(spec.secrets)
                spec = replace(spec, legacy_only=True) if skip_probe else spec
                await turn(CHORE, ("open", self.server))  # one query ends the wait of many for credentials
                connect = self._pool.connector.connect
                return await connect(spec, self.owner, bearer, self._notified, stderr.write)
        except TimeoutError:
            text = f"it did not answer within {self.startup_seconds:g} s of starting"
            raise UpstreamError(text, "timeout") from None
        except UpstreamError:
            raise
        except Exception as error:
            # Supervision must outlast our own faults too. The text is not ours and may hold a secret.
            where = "".join(traceback.format_tb(error.__traceback__))
            logger.warning("Connecting to %r raised %s at:\n%s", self.server, type(error).__name__, where)
            raise UpstreamError(f"connecting failed with {type(error).__name__}") from None
        finally:
            self._stderr = stderr

    async def _serve(self, connection: Connection) -> Failure:
        self._connection, self._down_because, self._has_served = connection, None, False
        self._pool.reached_at[self.server] = time.monotonic()
        if not connection.stands_in:
            self._pool.troubles.reached(self.server, self.owner, is_shared=self.spec.shared)
        logger.info("%r is up (%s, %s)", self.server, connection.kind, connection.server_info.revision)
        self._bus.publish(Connected(self.server, self.owner, connection))
        self._announce()
        await first_of(connection.failure)
        self._connection, self._successor = None, connection.take_successor()
        self._close_in_background(connection.close_after_calls())
        if self._is_child and connection.has_calls:
            self._pool.retire(self)  # the child lives on for them, so another needs a place of its own
        return self.explain("is down", connection.failure.result())

    def _close_in_background(self, closing: Coroutine[object, object, None]) -> None:
        task = self._closing.spawn(closing)
        if self._is_child:
            task.add_done_callback(lambda _: self._pool.slots.release())

    def _report_failure(self, failure: Failure, pause: float) -> None:
        if failure != self._down_because:
            stderr = "".join(f"\n    {line}" for line in self._stderr.lines())
            logger.warning("%r is down: %s%s", self.server, failure.reason, stderr)
        self._down_because = failure if pause else None
        self._failed_at = time.monotonic()
        self._retry_at = self._failed_at + pause
        self._bus.publish(Failed(failure))
        self._announce()

    def _notified(self, method: str, params: JsonObject) -> None:
        self._bus.publish(Notified(self.server, self.owner, method, params))

    def _announce(self) -> None:
        """Wake the tasks that wait for a change. This runs after every call, so it allocates nothing."""
        self._changed.set()
        self._changed.clear()

    async def stop(self, *, politely: bool = True) -> None:
        """Wait until nobody holds the connection, and then close it for good.

        `politely` tells a remote server that its session has ended.
        """
        while self.busy:
            await self._changed.wait()
        await self._supervisor.cancel()
        connection, self._connection = self._connection or self._successor, None
        self._down_because = Failure(self.server, "is down", "it was stopped")
        self._announce()
        await self._closing.cancel()
        if connection:
            self._close_in_background(connection.close(politely=politely))
            await self._closing.join()
