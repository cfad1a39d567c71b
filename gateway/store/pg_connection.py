"""A PostgreSQL connection that gives up on a silent server.

TCP's keepalives notice a host that is gone. They do not notice a frozen server, or a proxy that has stopped
forwarding, whose kernel still answers.
"""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")


class BoundedConnection(psycopg.Connection[Any]):
    silence_seconds = 10.0
    """How long the server may neither send nor accept a byte before the connection is closed."""

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        return super().wait(self._until_silent(gen), *args, **options)

    def _until_silent(self, steps: PQGen[T]) -> PQGen[T]:
        """Pass on psycopg's steps. It resumes them several times a second, with 0 if nothing is ready."""
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.silence_seconds:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"it was silent for {self.silence_seconds:g} s")
                wanted = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
