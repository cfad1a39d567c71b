"""The entry point to every report."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gateway.access.audit import AuditWriter
from gateway.access.identity import User
from gateway.access.identity.admission import user_for
from gateway.access.identity.user import Credential
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.built_in import is_built_in
from gateway.config.current import CurrentConfig
from gateway.config.schema import DASHBOARD
from gateway.console.reports.changes import History
from gateway.console.reports.events import Logs, Severity, read_logs
from gateway.console.reports.health import Health, Servers
from gateway.console.reports.inventory import Inventory, InventoryCache
from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.probing import Prober
from gateway.console.reports.report import ReportError
from gateway.console.reports.savings import ListCost, Savings, compute_savings, list_cost, read_activity
from gateway.console.reports.trail import Trail, read_trail
from gateway.console.reports.usage import Usage, UsageQuery, read_usage
from gateway.console.reports.visibility import AuditVisibility
from gateway.infra.rate_limit import RateLimiter
from gateway.store import AuditFilter, Store, StoreError, Workers
from gateway.store.audit import Position

PROBES_PER_MINUTE = 12
_READERS = 2  # more would take the database connections that sign-ins need
_READ_SECONDS = 35.0

Args = TypeVarTuple("Args")
T = TypeVar("T")


class Reports:
    """Makes each report for one person. The methods raise `ReportError` and `StoreError`."""

    def __init__(
        self,
        current: CurrentConfig,
        store: Store,
        audit: AuditWriter,
        catalog: Catalog,
        lists: ListCache,
        servers: Servers,
        prober: Prober,
        history: History,
    ) -> None:
        self.servers, self.history = servers, history
        self._current, self._store, self._audit = current, store, audit
        self._catalog, self._lists, self._prober = catalog, lists, prober
        self._inventories, self._probes = InventoryCache(), RateLimiter()
        self._readers = Workers("reports", _READERS, _READ_SECONDS)
        self._costs: WeakKeyDictionary[UserCatalog, ListCost] = WeakKeyDictionary()

    def _visibility(self, user: User) -> AuditVisibility:
        runs = is_built_in(self._current.config.servers.get(DASHBOARD))
        return AuditVisibility(user, self._catalog.for_user(user), DASHBOARD if runs else None)

    async def _read(self, user: User, read: Callable[[*Args], T], *args: *Args) -> T:
        await self._audit.settle()
        return await self._readers.run(read, *args, owner=user.id)

    async def health(self, user: User, *, probe: bool = False, only: str | None = None) -> Health:
        try:
            busy = [] if probe else (await self.usage(user, UsageQuery(limit=10_000))).rows
        except StoreError:
            busy = []  # health is wanted most when something is broken
        if only is not None and (upstream := self._catalog.for_user(user).find_server(only)):
            only = upstream.server  # the model knows it by its prefix
        servers = [server for server in self.servers.seen_by(user) if only in (None, server.name)]
        probe_urls = {} if user.tool_sets else self._current.config.dashboard.probe_urls
        urls = {name: url for name, url in probe_urls.items() if only in (None, name)}
        if only is not None and not servers and not urls:
            raise ReportError(
                "You have no server of that name. Only configured servers, and the names that the operator "
                "listed under dashboard.probeUrls, can be checked. Leave out `server` to see them all."
            )
        if probe or (only is not None and urls):
            if seconds := self._probes.try_acquire(user.id, PROBES_PER_MINUTE):
                raise ReportError(f"You have probed too often. Try again in {math.ceil(seconds)} s.")
            probes = [self._prober.server(server, user) for server in servers]
            probes += (self._prober.url(name, url) for name, url in urls.items())
            return Health(
                list(await asyncio.gather(*probes)), probed=True, warnings=self.servers.warnings(user)
            )
        medians = {row.name: row.p50_ms for row in busy}
        servers = [replace(server, latency_ms=medians.get(server.name)) for server in servers]
        return Health(servers, probed=False, warnings=self.servers.warnings(user))

    async def _check_names(self, user: User, server: str | None, person: str | None = None) -> None:
        if server or person not in (None, user.id):
            check, configured = self._visibility(user).check_names, self._current.config.servers
            await self._read(user, check, self._store, configured, server, person)

    async def usage(self, user: User, query: UsageQuery) -> Usage:
        await self._check_names(user, query.server, query.person)
        return await self._read(
            user, read_usage, self._store.rollups, self._visibility(user), query, time.time()
        )

    async def logs(
        self, user: User, period: PeriodName, severity: Severity | None, server: str | None, limit: int
    ) -> Logs:
        await self._check_names(user, server)
        visibility, span = self._visibility(user), Period(period, time.time())
        return await self._read(user, read_logs, self._store, visibility, span, severity, server, limit)

    async def audit(
        self, user: User, wanted: AuditFilter, past: Position | None = None, *, newer: bool = False
    ) -> Trail:
        if not user.admin:
            raise ReportError("Only an admin sees the audit trail.")
        return await self._read(
            user, read_trail, self._store.audit, self._visibility(user), wanted, past, newer
        )

    def inventory(self, user: User, server: str | None = None, limit: int | None = None) -> Inventory:
        """Return the user's servers, tools and recent changes, with at most `limit` entries in each list."""
        visible = self._catalog.for_user(user)
        if server is not None:
            if (upstream := visible.find_server(server)) is None:
                raise ReportError("You have no server of that name. Leave out `server` to see them all.")
            server = upstream.server
        measured = self._inventories.of(visible, self._current.config.tool_search)
        entries = [entry for entry in measured if server in (None, entry.name)]
        tools = (tool for entry in entries for tool in entry.tools)
        costliest = sorted(tools, key=lambda tool: (-tool.tokens, tool.name))
        changes = [change for change in self.history.changes(user) if server in (None, change.server)]
        shown = [replace(entry, tools=entry.tools[:limit]) for entry in entries]
        return Inventory(shown, costliest[:limit], changes[:limit], len(changes))

    async def savings(self, user: User, period_name: PeriodName, person: str | None = None) -> Savings:
        visibility, period = self._visibility(user), Period(period_name, time.time())
        person = visibility.whose(person)
        activity = await self._read(user, read_activity, self._store.rollups, visibility, period, person)
        costs = {user.id: self._cost(user)}
        if others := {name for name, _ in activity.conversations} - {user.id}:
            for account in await self._store.reading.run(self._store.users.all, owner=user.id):
                if account.name in others:
                    costs[account.name] = self._cost(user_for(account, Credential()))
                    await asyncio.sleep(0)  # building a user's catalogue takes a moment, and calls go first
        return compute_savings(period, person, activity, costs[user.id], costs)

    def _cost(self, user: User) -> ListCost:
        if (visible := self._catalog.for_user(user)) not in self._costs:
            self._costs[visible] = list_cost(visible, self._lists)
        return self._costs[visible]
