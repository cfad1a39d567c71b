"""Messages between the processes that share a PostgreSQL database, over LISTEN and NOTIFY."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import cast

from sqlalchemy import ARRAY, Text, func, literal, select

from gateway.store.errors import StoreError
from gateway.store.postgresql import GATEWAY_LOCK, PostgresDatabase

_NAME = "toolbooth"
_PIECE = 7_900  # a payload must be under 8,000 bytes
_WAKE_SECONDS = 0.2
HEARTBEAT_SECONDS = 5.0


def _pieces(text: str) -> list[str]:
    """Split text into payloads numbered down to 0. The numbers also stop PostgreSQL dropping duplicates."""
    starts = range(0, len(text), _PIECE)
    return [f"{len(starts) - n} {text[start : start + _PIECE]}" for n, start in enumerate(starts, start=1)]


class PgNotify:
    """Sends ASCII messages of any length to every listener, the sender included."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def send(self, text: str) -> None:
        pieces = func.unnest(literal(_pieces(text), ARRAY(Text)))
        # One transaction's notifications arrive together and in order.
        with self._database.write() as connection:
            connection.execute(select(func.pg_notify(_NAME, pieces)))

    def listen(self, stop: threading.Event, on_listening: Callable[[], object]) -> Iterator[str]:
        """Yield messages until `stop` is set. Any that were sent before `on_listening` ran are missed."""
        import psycopg  # 8 MB, which a gateway on SQLite is spared

        from gateway.store.pg_connection import BoundedConnection

        with self._database.unpooled() as connection:
            driver = cast(BoundedConnection, connection.connection.dbapi_connection)
            try:
                driver.autocommit = True
                driver.execute("SELECT pg_advisory_lock_shared(%s)", [GATEWAY_LOCK])
                driver.silence_seconds = HEARTBEAT_SECONDS
                driver.execute(f"LISTEN {_NAME}")
                on_listening()
                pieces: list[str] = []
                checked_at = time.monotonic()
                while not stop.is_set():
                    if time.monotonic() - checked_at > HEARTBEAT_SECONDS:
                        driver.execute(f"LISTEN {_NAME}")  # changes nothing, but needs an answer
                        checked_at = time.monotonic()
                    for notification in driver.notifies(timeout=_WAKE_SECONDS):
                        left, _, piece = notification.payload.partition(" ")
                        pieces.append(piece)
                        if left == "0":
                            yield "".join(pieces)
                            pieces.clear()
            except psycopg.Error:
                raise StoreError(f"The connection to {self._database.name} broke.") from None
            finally:
                connection.invalidate()  # closes it, without the rollback that a broken one would fail
