"""How each server is doing, for one person."""

from collections.abc import Sequence
from typing import Literal

from gateway.access.identity import User
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.config.built_in import is_built_in
from gateway.console.reports.report import Report
from gateway.upstream.credentials import Broker
from gateway.upstream.pool import Pool, SupervisedConnection
from gateway.upstream.pool.evictions import ended
from gateway.upstream.registry import CurrentRegistry

State = Literal["up", "idle", "starting", "unconnected", "down"]


class ServerHealth(Report, frozen=True):
    name: str
    state: State
    transport: str
    tools: int | None
    """The number of tools, or None for a probe URL, which is no MCP server."""
    latency_ms: float | None = None
    problem: str | None = None
    next_step: str | None = None
    connect_url: str | None = None


class Health(Report, frozen=True):
    servers: list[ServerHealth]
    probed: bool
    """Whether the latencies were measured just now. Otherwise they are the medians of a day's calls."""
    warnings: Sequence[str] = ()
    """What is wrong with the gateway as a whole, and what to do about it."""

    @property
    def troubled(self) -> list[ServerHealth]:
        return [server for server in self.servers if server.problem]

    @property
    def summary(self) -> str:
        total = len(self.servers)
        if not total:
            return "No servers yet"
        states: list[str] = [server.state for server in self.servers]
        words = {"down": "down", "unconnected": "to connect", "starting": "starting"}
        unwell = {word: count for state, word in words.items() if (count := states.count(state))}
        if not unwell:
            return f"All {total} servers are ready" if total > 1 else "The one server is ready"
        ready = f"{total - sum(unwell.values())} of {total} servers ready"
        return ", ".join([ready, *(f"{count} {word}" for word, count in unwell.items())])


def step_when_down(user: User) -> str:
    if user.admin:
        return "Check its entry in the configuration, or restart it under Servers in the console."
    return "Try again shortly. If it stays down, tell an admin."


class Servers:
    """Reports each server's health from what is in memory. Starts no connection."""

    def __init__(
        self, current: CurrentRegistry, catalog: Catalog, refresher: Refresher, pool: Pool, broker: Broker
    ) -> None:
        self._current, self._catalog, self._refresher = current, catalog, refresher
        self._pool, self._broker = pool, broker

    def usable_by(self, user: User) -> list[ServerHealth]:
        return [self.one(server, user) for server in self._catalog.for_user(user).servers]

    def seen_by(self, user: User) -> list[ServerHealth]:
        """Return the servers whose health the user sees. An admin sees all, despite the access rules."""
        if not user.admin:
            return self.usable_by(user)
        return [self.one(server, user) for server in sorted(self._current.registry.specs, key=str.lower)]

    def warnings(self, user: User) -> list[str]:
        step = "Raise" if user.admin else "Ask an admin to raise"
        evictions = self._pool.evictions.in_last_hour().items()
        return [f"{ended(count)} in the last hour. {step} {setting}." for setting, count in evictions]

    def owner_to_ask(self, server: str, user: User) -> str:
        """Return whose connection shows the server's health. None is started for a user if any will do."""
        own = self._current.registry.owner(server, user.id)
        is_theirs = self._pool.existing(server, own) or self._broker.has_credentials(server, user.id)
        return own if is_theirs else self._current.registry.shared_owner

    def one(self, server: str, user: User) -> ServerHealth:
        if server not in self._current.registry.specs:  # a reload during a probe
            return ServerHealth(server, "down", "", 0, None, "It is no longer configured.", "Ask again.")
        upstream = self._catalog.for_user(user).servers.get(server)
        listing = upstream.listing if upstream else self._catalog.listing(server)
        tools = len(upstream.model_tools) if upstream else len(listing.tools)
        supervised = self._pool.existing(server, self.owner_to_ask(server, user))
        status = supervised.state if supervised else None
        transport = self._transport(server, supervised)
        problem = supervised.outage() if supervised else None
        if status != "up" or not tools:
            problem = problem or self._refresher.failure(server, user.id)
        if problem:
            shown = problem.text(stderr=user.admin)
            return ServerHealth(server, "down", transport, tools, None, shown, step_when_down(user))
        if listing.needs_auth or status == "locked":
            return self._needs_auth(server, transport, user, may_use=upstream is not None)
        state: State = "up" if status == "up" else "idle" if status in (None, "idle") else "starting"
        return ServerHealth(server, state, transport, tools)

    def _needs_auth(self, server: str, transport: str, user: User, *, may_use: bool) -> ServerHealth:
        url = self._broker.connect_prompt(server, user).url if may_use else None
        if self._broker.has_credentials(server, user.id):
            problem = "It no longer accepts the saved credentials."
        else:
            problem = "It has not been connected yet."
        if url:
            step = "Open its connect page."
        else:
            step = "Ask an admin to connect it." if may_use else "Those who may use it connect it themselves."
        return ServerHealth(server, "unconnected", transport, 0, None, problem, step, url)

    def _transport(self, server: str, supervised: SupervisedConnection | None) -> str:
        if supervised and (connection := supervised.open_connection):
            return connection.kind
        entry = self._current.config.servers[server]
        if is_built_in(entry):
            return "in-process"
        return "http" if entry.transport == "auto" else entry.transport
