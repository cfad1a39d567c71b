"""The reports, each for one person."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gateway.access.audit import Trail
from gateway.access.identity import LOCAL_USER, User
from gateway.access.identity.admission import groups_of, may_enter
from gateway.catalog.catalog import Catalog
from gateway.catalog.user_catalog import View
from gateway.config.built_in import is_built_in
from gateway.config.current import Live
from gateway.config.schema import DASHBOARD
from gateway.console.reports.changes import History
from gateway.console.reports.events import Event, Logs, Severity, event_of, read_logs
from gateway.console.reports.health import Health, Servers
from gateway.console.reports.inventory import Inventory, Stock
from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.probing import Prober
from gateway.console.reports.report import Unanswerable
from gateway.console.reports.savings import ListCost, Savings, list_cost, read_activity, reckon
from gateway.console.reports.usage import Usage, UsageQuery, read_usage
from gateway.console.reports.visibility import Sight
from gateway.infra.rate_limit import Rates
from gateway.store import AuditFilter, Store, StoreError

PROBES_PER_MINUTE = 12
_READERS = 2  # more would take the threads and database connections that sign-ins need

P = ParamSpec("P")
T = TypeVar("T")


class Insights:
    """Raises `Unanswerable` and `StoreError`."""

    def __init__(
        self,
        live: Live,
        store: Store,
        trail: Trail,
        catalog: Catalog,
        servers: Servers,
        prober: Prober,
        history: History,
    ) -> None:
        self.servers, self.history = servers, history
        self._live, self._store, self._trail, self._catalog, self._prober = (
            live,
            store,
            trail,
            catalog,
            prober,
        )
        self._stock, self._probes, self._readers = Stock(), Rates(), asyncio.Semaphore(_READERS)
        self._costs: WeakKeyDictionary[View, ListCost] = WeakKeyDictionary()

    async def person(self, name: str) -> User | None:
        """With their rights as they are now. None for anybody who may not enter."""
        auth = self._live.config.auth
        if not auth.enabled:
            return LOCAL_USER if name == LOCAL_USER.id else None
        account = await asyncio.to_thread(self._store.users.find, name)
        if account is None or not may_enter(auth, account):
            return None
        return User(account.name, groups_of(account), admin=account.admin)

    def _sight(self, user: User) -> Sight:
        runs = is_built_in(self._live.config.servers.get(DASHBOARD))
        return Sight(user, self._catalog.view(user), DASHBOARD if runs else None)

    async def _read(self, read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self._readers:
            await self._trail.settle()
            return await asyncio.to_thread(read, *args, **kwargs)

    async def health(self, user: User, *, probe: bool = False, only: str | None = None) -> Health:
        try:
            busy = [] if probe else (await self.usage(user, UsageQuery(limit=10_000))).rows
        except StoreError:
            busy = []  # health is wanted most when something is broken
        if only is not None and (offer := self._catalog.view(user).offer(only)):
            only = offer.server  # the model knows it by its prefix
        servers = [server for server in self.servers.seen_by(user) if only in (None, server.name)]
        urls = {
            name: url for name, url in self._live.config.dashboard.probe_urls.items() if only in (None, name)
        }
        if only is not None and not servers and not urls:
            raise Unanswerable(
                "You have no server of that name. Only configured servers, and the names that the operator "
                "listed under dashboard.probeUrls, can be checked. Leave out `server` to see them all."
            )
        if probe or (only is not None and urls):
            if seconds := self._probes.wait_for(user.id, PROBES_PER_MINUTE):
                raise Unanswerable(f"You have probed too often. Try again in {math.ceil(seconds)} s.")
            probes = [self._prober.server(server, user) for server in servers]
            probes += (self._prober.url(name, url) for name, url in urls.items())
            return Health(list(await asyncio.gather(*probes)), probed=True)
        medians = {row.name: row.p50_ms for row in busy}
        return Health(
            [replace(server, latency_ms=medians.get(server.name)) for server in servers], probed=False
        )

    async def usage(self, user: User, query: UsageQuery) -> Usage:
        return await self._read(read_usage, self._store.tallies, self._sight(user), query, time.time())

    async def logs(
        self, user: User, period: PeriodName, severity: Severity | None, server: str | None, limit: int
    ) -> Logs:
        sight = self._sight(user)
        return await self._read(
            read_logs, self._store, sight, Period(period, time.time()), severity, server, limit
        )

    async def trail(
        self, user: User, wanted: AuditFilter, count: int, after: tuple[float, int] | None
    ) -> list[tuple[int, Event]]:
        """Newest first, with their ids. `after` is the time and id of the last one on the page before."""
        if not user.admin:
            raise Unanswerable("Only an admin sees the audit trail.")
        sight = self._sight(user)
        rows = await self._read(self._store.audit.page, wanted, count, after)
        return [(row["id"], event_of(row, sight)) for row in rows]

    def inventory(self, user: User, server: str | None = None, limit: int | None = None) -> Inventory:
        """`limit` cuts each list."""
        view = self._catalog.view(user)
        if server is not None:
            if (offer := view.offer(server)) is None:
                raise Unanswerable("You have no server of that name. Leave out `server` to see them all.")
            server = offer.server
        entries = [e for e in self._stock.of(view, self._live.config.tool_search) if server in (None, e.name)]
        costliest = sorted(
            (tool for entry in entries for tool in entry.tools), key=lambda t: (-t.tokens, t.name)
        )
        changes = [change for change in self.history.changes(user) if server in (None, change.server)]
        shown = [replace(entry, tools=entry.tools[:limit]) for entry in entries]
        return Inventory(shown, costliest[:limit], changes[:limit], len(changes))

    async def savings(self, user: User, period_name: PeriodName, person: str | None = None) -> Savings:
        sight, period = self._sight(user), Period(period_name, time.time())
        person = sight.whose(person)
        activity = await self._read(read_activity, self._store.tallies, sight, period, person)
        costs = {user.id: self._cost(user)}
        if others := {name for name, _ in activity.conversations} - {user.id}:
            for account in await asyncio.to_thread(self._store.users.all):
                if account.name in others:
                    costs[account.name] = self._cost(User(account.name, groups_of(account)))
                    await asyncio.sleep(0)  # each new view takes a moment, and calls go first
        return reckon(period, person, activity, costs[user.id], lambda name: costs.get(name, costs[user.id]))

    def _cost(self, user: User) -> ListCost:
        if (view := self._catalog.view(user)) not in self._costs:
            self._costs[view] = list_cost(view, self._live.config)
        return self._costs[view]
