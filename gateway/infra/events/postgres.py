"""The bridge between the event buses of replicas."""

import asyncio
import base64
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from adapters.tasks import Tasks
from gateway.infra.events.bus import EventBus, Outgoing, Tagged
from gateway.infra.events.notify import PgNotify
from gateway.store import StoreError, Workers
from gateway.store.vault import decrypt, encrypt

logger = logging.getLogger(__name__)

MAX_WAITING_BYTES = 128 << 20
_RETRY_SECONDS = 0.5
_START_SECONDS, _SEND_SECONDS, _CLOSING_SECONDS = 10.0, 10.0, 1.0
_KEY_LABEL = "relay"

_Batch = tuple[str, list[tuple[str, msgspec.Raw]]]
"""The sending replica's name, and its events as (tag, JSON) pairs."""


class PostgresEventBridge:
    """Carries events over NOTIFY, encrypted: they hold people's answers, and any database user can listen."""

    def __init__(self, bus: EventBus, notify: PgNotify, secrets: Callable[[], Sequence[bytes]]) -> None:
        self._bus, self._notify, self._secrets = bus, notify, secrets
        self._waiting: list[tuple[str, msgspec.Raw]] = []
        self._waiting_bytes = 0
        self._sender: asyncio.Task[None] | None = None
        self._tasks, self._workers = Tasks(), Workers("notify", 4, _SEND_SECONDS)
        self._stop = threading.Event()
        self._listener: threading.Thread | None = None
        self._has_warned = False
        bus.subscribe(Outgoing, lambda outgoing: self._queue(outgoing.event))

    async def start(self) -> None:
        """Start the listener and wait for it, so that no request is served before its replies can arrive."""
        loop, listening = asyncio.get_running_loop(), asyncio.Event()
        self._listener = threading.Thread(target=self._listen, args=(loop, listening), daemon=True)
        self._listener.start()
        with suppress(TimeoutError):
            await asyncio.wait_for(listening.wait(), _START_SECONDS)

    async def close(self) -> None:
        self._stop.set()
        self._workers.close_in(_CLOSING_SECONDS)
        await self._tasks.join()
        if self._listener:
            with suppress(StoreError):  # it is stuck, and does not hold the process open
                await self._workers.run(self._listener.join, 1, owner="closing")

    def _queue(self, event: Tagged) -> None:
        if self._waiting_bytes > MAX_WAITING_BYTES or self._stop.is_set():
            return
        encoded = msgspec.json.encode(event)
        self._waiting.append((event.tag, msgspec.Raw(encoded)))
        self._waiting_bytes += len(encoded)
        if self._sender is None or self._sender.done():
            self._sender = self._tasks.spawn(self._send_waiting())

    async def _send_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
            try:
                await self._workers.run(self._send, (self._bus.replica, batch))
            except StoreError as error:
                logger.warning("Other replicas missed %d events. %s", len(batch), error)

    def _send(self, batch: _Batch) -> None:
        encrypted = encrypt(self._secrets()[0], _KEY_LABEL, msgspec.json.encode(batch).decode())
        self._notify.send(base64.b64encode(encrypted).decode())

    def _listen(self, loop: asyncio.AbstractEventLoop, listening: asyncio.Event) -> None:
        while not self._stop.is_set():
            with suppress(StoreError):  # the authenticator reports an outage
                for text in self._notify.listen(self._stop, lambda: loop.call_soon_threadsafe(listening.set)):
                    if (events := self._decode(text)) and not self._stop.is_set():
                        loop.call_soon_threadsafe(self._publish, events)
            self._stop.wait(_RETRY_SECONDS)

    def _decode(self, text: str) -> list[tuple[str, msgspec.Raw]]:
        with suppress(ValueError):
            if (plain := decrypt(self._secrets(), _KEY_LABEL, base64.b64decode(text))) is not None:
                sender, events = msgspec.json.decode(plain, type=_Batch)
                return [] if sender == self._bus.replica else events
        if not self._has_warned:
            self._has_warned = True
            logger.error(
                "A replica on this database has another secret key. Give all one TOOLBOOTH_SECRET_KEY."
            )
        return []

    def _publish(self, events: list[tuple[str, msgspec.Raw]]) -> None:
        for tag, encoded in events:
            # During an upgrade the others may know events, or fields, that this release does not.
            if kind := self._bus.kinds_by_tag.get(tag):
                with suppress(msgspec.ValidationError):
                    self._bus.publish(msgspec.json.decode(encoded, type=kind))
