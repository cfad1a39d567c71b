"""Makes a form that is sent twice run once. A browser shows the second answer, so both get the first's.

This is for an action whose repeat would act again, or answer otherwise. One that sets a state, such as
Disable, needs none of it. The outcome is kept in the database, since the two may reach different replicas.
"""

import json
from contextlib import suppress
from dataclasses import astuple

from gateway.console.locks import locked
from gateway.console.pages.page import Onward, Outcome, Parts, Run
from gateway.console.pages.site import Visit
from gateway.store import StoreError
from gateway.upstream.requirements import digest

_KEPT_SECONDS = 60


def once(run: Run) -> Run:
    """Wrap an action, whose values must be fit for JSON. A refused form runs again."""

    async def run_once(parts: Parts, visit: Visit) -> Outcome:
        if "once" not in visit.fields:
            return await run(parts, visit)
        storage, form = parts.broker.storage, digest(visit.user.id, visit.url, visit.fields)
        async with locked(storage, f"sending/{form}"):
            if kept := await storage.get(f"sent/{form}"):
                earlier = json.loads(kept)
                return Onward(*earlier) if isinstance(earlier, list) else earlier
            outcome = await run(parts, visit)
            kept = json.dumps(astuple(outcome) if isinstance(outcome, Onward) else outcome)
            with suppress(StoreError):  # it has run, and the page must say so
                await storage.put(f"sent/{form}", kept, _KEPT_SECONDS)
            return outcome

    return run_once
