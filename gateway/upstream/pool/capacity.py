"""Who holds the connections that one limit covers, who may have another, and whose makes room for it.

While there is room, anybody may keep any number of idle connections. Two rules keep one person or one
server from taking it all. Busy connections cannot be ended, so nobody may keep nearly all of them busy.
And in a full pool, whoever holds an equal share already can only replace a connection of their own.
"""

import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from gateway.infra.shares import Tally, has_used_share

RECENT_SECONDS = 300.0
"""For how long after a call a connection counts as in recent use."""

_BUSY_PER_FREE = 4  # one holder alone can keep seven tenths busy
_ALWAYS_BUSY = 2
_SMALLEST_SHARE = 10  # a tenth


class Member(Protocol):
    server: str
    owner: str
    last_used: float

    @property
    def busy(self) -> bool: ...

    @property
    def in_recent_use(self) -> bool: ...


M = TypeVar("M", bound=Member)
_LAST_USED = attrgetter("last_used")


class PoolFull(Exception):
    """The text is a clause that names the limit."""


class Capacity(Generic[M]):
    def __init__(self, noun: str, shared_owner: str) -> None:
        """`shared_owner` has at most one connection to each server, and uses it for all. It has no share."""
        self.limit, self.setting, self.is_contested = 0, "", False
        self.by_owner: dict[str, dict[str, M]] = {}
        self.by_server: dict[str, OrderedDict[str, M]] = {}
        """Each server's connections by their owner, the longest unused first."""
        self._noun, self._shared_owner = noun, shared_owner
        self._count = 0
        self._draining: set[M] = set()  # out of the pool, and open until their calls end
        self._busy_owners, self._busy_servers = Tally(), Tally()

    def configure(self, limit: int, setting: str, servers: int) -> None:
        """`servers` is how many the limit covers. A lone server need leave no room for others."""
        self.limit, self.setting, self.is_contested = limit, setting, servers > 1

    @property
    def is_full(self) -> bool:
        return self._count >= self.limit

    @property
    def excess(self) -> int:
        """By how many the connections pass the limit, with those that have left but are still busy."""
        return self._count + len(self._draining) - self.limit

    def add(self, member: M) -> None:
        self._count += 1
        self.by_owner.setdefault(member.owner, {})[member.server] = member
        self.by_server.setdefault(member.server, OrderedDict())[member.owner] = member

    def remove(self, member: M) -> None:
        self._count -= 1
        del self.by_owner[member.owner][member.server], self.by_server[member.server][member.owner]
        if not self.by_owner[member.owner]:
            del self.by_owner[member.owner]
        if not self.by_server[member.server]:
            del self.by_server[member.server]
        if member.busy:
            self._draining.add(member)

    def held(self, member: M) -> None:
        self._busy_owners.add(member.owner)
        self._busy_servers.add(member.server)

    def released(self, member: M) -> None:
        self._busy_owners.remove(member.owner)
        self._busy_servers.remove(member.server)
        self._draining.discard(member)

    def used(self, member: M) -> None:
        if (members := self.by_server.get(member.server)) and members.get(member.owner) is member:
            members.move_to_end(member.owner)

    def check_busy_share(self, server: str, owner: str) -> None:
        """Raise `PoolFull` unless one more connection of this server and owner may be busy."""
        if 2 * self._busy_servers.total < self.limit or owner == self._shared_owner:
            return
        if self._is_too_busy(busy := self._busy_owners.of(owner)):
            raise self._no_room(f"you have {busy} busy {self._noun}, which is one person's share of")
        if self.is_contested and self._is_too_busy(busy := self._busy_servers.of(server)):
            raise self._no_room(f"it has {busy} busy {self._noun}, which is one server's share of")

    def _is_too_busy(self, busy: int) -> bool:
        total = self._busy_servers.total + 1
        return busy >= _ALWAYS_BUSY and has_used_share(busy // _BUSY_PER_FREE, total, self.limit)

    def _no_room(self, clause: str) -> PoolFull:
        return PoolFull(f"{clause} the gateway's {self.limit} ({self.setting})")

    def unused_since(self, moment: float) -> Iterator[M]:
        for members in self.by_server.values():
            if next(iter(members.values())).last_used < moment and self._longest_idle(members):
                for member in members.values():
                    if member.last_used >= moment:
                        break
                    if not member.busy:
                        yield member

    def to_replace(self, server: str, owner: str) -> M:
        """Choose the idle connection that gives way to one of this server and owner, or raise `PoolFull`."""
        has_idle = self._busy_servers.total - len(self._draining) < self._count
        servers = self.by_server.items() if has_idle else ()
        if not (oldest := {name: idle for name, each in servers if (idle := self._longest_idle(each))}):
            raise PoolFull(f"all {self.limit} {self._noun} of the gateway are busy ({self.setting})")
        listing = self.by_owner.get(self._shared_owner, {}).values()
        if spare := _first_idle(each for each in (*oldest.values(), *listing) if not each.in_recent_use):
            return spare
        own, owners_share = self.by_owner.get(owner, {}), self._share(self.by_owner, owner)
        if owner != self._shared_owner and len(own) >= owners_share:
            if found := _first_idle(own.values()):
                return found
            raise self._no_room(f"you have {len(own)} busy {self._noun}, which is one person's share of")
        servers_share = self._share(self.by_server, server)
        if owner != self._shared_owner and (held := len(self.by_server.get(server, ()))) >= servers_share:
            if found := oldest.get(server):
                return found
            raise self._no_room(f"it has {held} busy {self._noun}, which is one server's share of")
        people = (each for name, each in self.by_owner.items() if name != self._shared_owner)
        return (
            _first_idle(member for each in people if len(each) > owners_share for member in each.values())
            or _first_idle(idle for name, idle in oldest.items() if len(self.by_server[name]) > servers_share)
            or min(oldest.values(), key=_LAST_USED)
        )

    def _share(self, holders: Mapping[str, object], newcomer: str) -> int:
        equal = self.limit // (len(holders) + (newcomer not in holders))
        return max(equal, self.limit // _SMALLEST_SHARE, 1)

    def _longest_idle(self, members: OrderedDict[str, M]) -> M | None:
        """Busy connections on the way count as used now, so that the next search need not pass them."""
        for _ in range(len(members)):
            if not (member := next(iter(members.values()))).busy:
                return member
            member.last_used = time.monotonic()
            members.move_to_end(member.owner)
        return None


def _first_idle(members: Iterable[M]) -> M | None:
    return min((each for each in members if not each.busy), key=_LAST_USED, default=None)
