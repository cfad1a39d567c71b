"""Makes a form that is sent twice run once. A browser shows the second answer, so both get the first's."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gateway.console.pages.page import Parts
from gateway.console.pages.site import Visit
from gateway.upstream.requirements import digest

T = TypeVar("T")

_KEPT_SECONDS = 60.0


@dataclass
class _Sending(Generic[T]):
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    outcomes: list[T] = field(default_factory=list)  # at most one
    arrived: float = field(default_factory=time.monotonic)


def once(run: Callable[[Parts, Visit], Awaitable[T]]) -> Callable[[Parts, Visit], Awaitable[T]]:
    """Wrap an action whose form has a random field `once`. A refused form runs again."""
    sendings: dict[str, _Sending[T]] = {}

    async def run_once(parts: Parts, visit: Visit) -> T:
        if "once" not in visit.fields:
            return await run(parts, visit)
        for key in [key for key, each in sendings.items() if each.arrived < time.monotonic() - _KEPT_SECONDS]:
            del sendings[key]
        sending = sendings.setdefault(digest(visit.user.id, visit.url, visit.fields), _Sending())
        async with sending.lock:
            if not sending.outcomes:
                sending.outcomes.append(await run(parts, visit))
            return sending.outcomes[0]

    return run_once
