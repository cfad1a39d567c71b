"""Counts how requests end, for loads under which some may be refused."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Iterable
from typing import TypeVar

import aiohttp

from benchmarks.load.client import Refused, ToolError

T = TypeVar("T")

FAILURES = (Refused, ToolError, aiohttp.ClientError, TimeoutError)
"""A wrong reply is not among them, so it ends the benchmark."""


class Tally:
    def __init__(self) -> None:
        self.served = 0
        self.reasons = Counter[str]()

    @property
    def refused(self) -> int:
        return self.reasons.total()

    def count_failure(self, error: BaseException) -> None:
        text = str(error) if isinstance(error, Refused | ToolError) else type(error).__name__
        self.reasons[re.sub(r"(?<=server|..user)\d+", "N", " ".join(text.split()))[:200]] += 1

    async def attempt(self, request: Awaitable[T]) -> T | None:
        try:
            result = await request
        except FAILURES as error:
            self.count_failure(error)
            return None
        self.served += 1
        return result

    async def all(self, requests: Iterable[Awaitable[T]], at_once: int) -> list[T]:
        """Make the requests in their order, and return the results of those that were served."""
        waiting, results = iter(requests), list[T]()

        async def work() -> None:
            for request in waiting:
                if (result := await self.attempt(request)) is not None:
                    results.append(result)

        await asyncio.gather(*(work() for _ in range(at_once)))
        return results

    def names_limits(self) -> bool:
        """Whether every refusal names a key under `limits` or `scripts`."""
        return all(re.search(r"\b(limits|scripts)\.[a-z]", reason) for reason in self.reasons)

    def __str__(self) -> str:
        reasons = "; ".join(f"{count:,} with “{reason}”" for reason, count in self.reasons.most_common(2))
        return f"{self.served:,} served, " + (
            f"{self.refused:,} refused ({reasons})" if reasons else "none refused"
        )
