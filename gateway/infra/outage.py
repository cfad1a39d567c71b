"""Logs a fault that lasts, without a line for every attempt."""

import logging
import time

REPEAT_SECONDS = 60.0


class Outage:
    """Logs the first failure, a reminder each minute, and the recovery."""

    def __init__(self, logger: logging.Logger, recovered: str) -> None:
        self._logger, self._recovered = logger, recovered
        self._logged_at: float | None = None

    def failed(self, message: str, *values: object) -> None:
        if self._logged_at is None or time.monotonic() - self._logged_at >= REPEAT_SECONDS:
            self._logged_at = time.monotonic()
            self._logger.error(message, *values)

    def succeeded(self) -> None:
        if self._logged_at is not None:
            self._logged_at = None
            self._logger.warning(self._recovered)
