"""How each server is doing, by everybody's connections and recent calls, in words for one person."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec.structs import replace

from adapters.protocol.errors import FailureKind
from gateway.access.identity import GATEWAY, User
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.config.built_in import is_built_in
from gateway.console.reports.report import Report
from gateway.upstream.credentials import Broker
from gateway.upstream.pool import Failure, Pool, SupervisedConnection
from gateway.upstream.pool.evictions import ended
from gateway.upstream.registry import CurrentRegistry
from gateway.upstream.stored import StoredEntry

State = Literal["up", "idle", "starting", "unconnected", "failing", "down"]

# What a member is told of other people's failures, whose own words can quote their data.
_IN_GENERAL: dict[FailureKind, str] = {
    "exited": "its process exits",
    "timeout": "it does not answer in time",
    "credentials_refused": "it refuses the credentials",
    "unreachable": "it cannot be reached",
    "host_not_found": "it cannot be reached",
    "connection_broke": "its connection breaks",
    "server_error": "it answers with an error of its own",
}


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
        words = {"down": "down", "failing": "failing", "unconnected": "to connect", "starting": "starting"}
        unwell = {word: count for state, word in words.items() if (count := states.count(state))}
        if not unwell:
            return f"All {total} servers are ready" if total > 1 else "The one server is ready"
        ready = f"{total - sum(unwell.values())} of {total} servers ready"
        return ", ".join([ready, *(f"{count} {word}" for word, count in unwell.items())])


def _failing_for(failing: Mapping[str, Failure], user: User) -> str:
    """Say for how many people a server fails, and the reason that this user may see."""
    [(commonest, _)] = Counter(failing.values()).most_common(1)
    # Within a tool set, the person's own failure may be that of a call outside the set.
    own = None if user.tool_sets else failing.get(user.id)
    if user.admin:
        reason = commonest.cause()
    elif own:
        reason = own.cause(stderr=False)
    else:
        reason = _IN_GENERAL.get(commonest.kind, "their calls do not get through")
    people = f"{len(failing):,} people" if len(failing) > 1 else "you" if own else "1 person"
    return f"It is failing for {people}: {reason}."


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

    def states(self) -> dict[str, dict[str, bool]]:
        """For each server and state, whether an admin with no connection of their own would see that one."""
        gateway = User(self._current.registry.shared_owner, admin=True)
        return {each.name: {s: s == each.state for s in get_args(State)} for each in self.seen_by(gateway)}

    def warnings(self, user: User) -> list[str]:
        if user.tool_sets:  # they are about every server
            return []
        step = "Raise" if user.admin else "Ask an admin to raise"
        evictions = self._pool.evictions.in_last_hour().items()
        return [f"{ended(count)} in the last hour. {step} {setting}." for setting, count in evictions]

    def next_step(self, server: str, user: User) -> str:
        """What this user can do about a server that is down."""
        if not user.admin:
            return "Try again shortly. If it stays down, tell an admin."
        if isinstance(self._current.config.servers.get(server), StoredEntry):
            return "Check its settings, or restart it, under Servers in the console."
        return "Check its entry in the configuration, or restart it under Servers in the console."

    def owner_to_ask(self, server: str, user: User) -> str:
        """Return whose connection shows the server's health. None is started for a user if any will do."""
        own = self._current.registry.owner(server, user.id)
        is_theirs = self._pool.existing(server, own) or self._broker.has_credentials(server, user.id)
        return own if is_theirs else self._current.registry.shared_owner

    def failing(self, server: str) -> dict[str, Failure]:
        """The people for whom a server fails. One refused account is its holder's matter, and several not."""
        in_a_row = self._pool.troubles.refused_in_a_row(server).items()
        refused = {who: why for who, why in in_a_row if self._broker.has_own_credentials(server, who)}
        return (refused if len(refused) > 1 else {}) | self._pool.troubles.failing(server)

    def one(self, server: str, user: User) -> ServerHealth:
        if server not in self._current.registry.specs:  # a reload during a probe
            return ServerHealth(server, "down", "", 0, None, "It is no longer configured.", "Ask again.")
        own = self._for_user(server, user)
        if own.state == "down" or (own.state == "unconnected" and not user.admin):
            return own  # it is what stands in this user's way
        if failing := self.failing(server):
            problem = _failing_for(failing, user)
        elif outage := self._outage_for_newcomers(server, user):
            problem = f"New connections to it fail: {outage.cause(stderr=user.admin)}."
        elif own.state == "unconnected" and self._works_for_others(own, user):
            return ServerHealth(server, "up", own.transport, own.tools)
        else:
            return own
        step = self.next_step(server, user) if user.admin else "If your calls keep failing, tell an admin."
        return replace(own, state="failing", problem=problem, next_step=step)

    def _works_for_others(self, own: ServerHealth, user: User) -> bool:
        """Whether people use a server with their own accounts, while this user has none to connect."""
        required = self._broker.requirements(own.name)
        if not required or required.is_for_everyone or (own.connect_url and user.id != GATEWAY):
            return False
        return any(each.open_connection for each in self._pool.connections_to(own.name))

    def _for_user(self, server: str, user: User) -> ServerHealth:
        """The health by the connection that this user's calls go over, or else by the gateway's."""
        upstream = self._catalog.for_user(user).servers.get(server)
        listing = upstream.listing if upstream else self._catalog.listing(server)
        tools = len(upstream.model_tools) if upstream else len(listing.tools)
        supervised = self._pool.existing(server, self.owner_to_ask(server, user))
        status = supervised.state if supervised else None
        transport = self._transport(server, supervised)
        problem = (supervised.outage() if supervised else None) or self._pool.troubles.silence(server)
        if not problem and (status != "up" or not tools):
            problem = self._refresher.failure(server, user.id)
            if problem and (not problem.reason or self._is_from_before_a_restart(problem, user)):
                return ServerHealth(server, "starting", transport, tools)
        if problem:
            # Its advice counts down to the next attempt, for which every live view would be redrawn.
            shown = problem.text(stderr=user.admin, advice=False)
            return ServerHealth(server, "down", transport, tools, None, shown, self.next_step(server, user))
        if listing.needs_auth or status == "locked" or self._is_refused(server, user):
            return self._needs_auth(server, transport, user, may_use=upstream is not None)
        # A server that was just added has no connection until its turn comes to be listed.
        is_idle = status == "idle" or (status is None and (listing.tools or self._pool.has_reached(server)))
        state: State = "up" if status == "up" else "idle" if is_idle else "starting"
        return ServerHealth(server, state, transport, tools)

    def _is_from_before_a_restart(self, failure: Failure, user: User) -> bool:
        """Whether a listing failed on a former connection, and is being tried on a new one."""
        is_own = self._broker.has_own_credentials(failure.server, user.id)
        lister = self._pool.existing(
            failure.server, user.id if is_own else self._current.registry.shared_owner
        )
        return lister is not None and failure.time < lister.created

    def _is_refused(self, server: str, user: User) -> bool:
        if self._broker.lacks_account(server, user.id):
            return True  # although a REST API's connection is open, since it lists without an account
        required = self._broker.requirements(server)
        return required is not None and self._pool.troubles.is_refused(server, required.key(user.id).holder)

    def _outage_for_newcomers(self, server: str, user: User) -> Failure | None:
        """Why the gateway's own connection is down. That says nothing to somebody who has an account."""
        common = self._pool.existing(server, self._current.registry.shared_owner)
        return common.outage() if common and not self._broker.has_own_credentials(server, user.id) else None

    def _needs_auth(self, server: str, transport: str, user: User, *, may_use: bool) -> ServerHealth:
        url = self._broker.connect_prompt(server, user).url if may_use else None
        if self._broker.has_credentials(server, user.id):
            problem = "It no longer accepts the saved credentials."
        elif url and (required := self._broker.requirements(server)) and not required.is_for_everyone:
            problem = "You have not connected it yet."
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
