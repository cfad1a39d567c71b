"""What a user may use. `ServerAccess` alone decides this, for lists, search, suggestions and every call."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import NamedTuple

from gateway.access.identity import User
from gateway.config import Config, Rule
from gateway.config.team import ToolSet, readings

EVERYONE = "*"

ANY_TOOL = ""
"""A tool name that asks whether any tool of a server could be allowed, before the server has been listed."""

_ALLOW_ALL, _ALLOW_NOTHING = ToolSet(allow=("*",)), ToolSet()


class Permissions(NamedTuple):
    """All that decides what a user may use."""

    groups: frozenset[str]
    """The user's groups that an access rule names. A person is in `EVERYONE`, and a service is not."""
    tool_sets: frozenset[str] = frozenset()


def permissions_of(config: Config, user: User) -> Permissions:
    """Compute the user's permissions. They hold for this `config` alone, so never keep them over a reload."""
    groups = user.groups_among(config.access or ()) if user.teams else user.groups
    groups = groups - {EVERYONE} if user.service else groups | {EVERYONE}
    return Permissions(groups.intersection(config.access or ()), user.tool_sets)


def matches(name: str, patterns: Iterable[str]) -> bool:
    for pattern in patterns:  # noqa: SIM110, since every call comes here and `any` takes several times as long
        if pattern == "*" or fnmatchcase(name, pattern):
            return True
    return False


class ServerAccess(NamedTuple):
    """What one user may use of one server, as patterns of its own names for its tools."""

    offered: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    """With `offered`, what the server's entry says. The other fields are from the user's rules."""
    denied: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    """The tools that are allowed if they are read-only."""
    within: "tuple[ServerAccess, ...]" = ()
    """What each of the user's tool sets permits. All must agree, so that a set can only narrow."""

    def among(self, matching: Callable[[tuple[str, ...]], int], read_only: int) -> int:
        """Return the permitted ones of some tools. Each of the numbers is a set, with one bit for a tool."""
        granted = matching(self.allowed) | (matching(self.readable) & read_only)
        for tool_set in self.within:
            granted &= tool_set.among(matching, read_only)
        return granted & matching(self.offered) & ~matching(self.withheld + self.denied)

    def permits(self, tool: str | None, read_only: bool = True) -> bool:
        if tool:
            return _permits_tool(self, tool, read_only)
        if "*" in self.denied or not all(tool_set.permits(tool, read_only) for tool_set in self.within):
            return False
        if tool == ANY_TOOL:
            return bool(self.allowed or self.readable)
        return "*" in self.allowed or (read_only and "*" in self.readable)


@lru_cache(maxsize=4_096)
def _permits_tool(access: ServerAccess, tool: str, read_only: bool) -> bool:
    return bool(access.among(partial(_one_bit, tool), read_only))


def _one_bit(tool: str, patterns: tuple[str, ...]) -> int:
    return 1 if patterns and matches(tool, patterns) else 0


def access_to(config: Config, permissions: Permissions, server: str) -> ServerAccess:
    entry = config.servers.get(server)
    if entry is None or entry.disabled:
        return ServerAccess()
    rules = [_ALLOW_ALL] if config.access is None else _rules_for(config, permissions)
    # A set that has been deleted permits nothing.
    tool_sets = [config.tool_sets.get(name, _ALLOW_NOTHING) for name in permissions.tool_sets]
    within = tuple([_granted_by([tool_set], server) for tool_set in tool_sets]) if tool_sets else ()
    offered = ("*",) if entry.allow_tools is None else entry.allow_tools
    return _granted_by(rules, server, offered, entry.deny_tools, within)


def _granted_by(
    rules: Iterable[ToolSet],
    server: str,
    offered: tuple[str, ...] = ("*",),
    withheld: tuple[str, ...] = (),
    within: tuple[ServerAccess, ...] = (),
) -> ServerAccess:
    """Add rules together. Any denial wins, and otherwise one rule that allows is enough."""
    denied: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    for rule in rules:
        denied += tool_patterns(rule.deny, server)
        if rule.read_only:
            readable += tool_patterns(rule.allow, server)
        else:
            allowed += tool_patterns(rule.allow, server)
    return ServerAccess(offered, withheld, denied, allowed, readable, within)


def permits(
    config: Config, permissions: Permissions, server: str, tool: str | None, read_only: bool = True
) -> bool:
    """Whether the user may use a tool, given by its upstream name. None stands for resources and prompts."""
    return access_to(config, permissions, server).permits(tool, read_only)


def calls_per_minute(config: Config, permissions: Permissions) -> int | None:
    """The rate limit: the most generous figure among the user's rules, or else the general one."""
    stated = [rule.calls_per_minute for rule in _rules_for(config, permissions) if rule.calls_per_minute]
    return max(stated, default=config.limits.calls_per_minute)


def _rules_for(config: Config, permissions: Permissions) -> list[Rule]:
    return [config.access[group] for group in permissions.groups] if config.access else []


@lru_cache(maxsize=32_768)
def tool_patterns(patterns: tuple[str, ...], server: str) -> tuple[str, ...]:
    # The two names are matched apart, so that `a__*` cannot reach a server called `a__b`.
    halves = (reading for pattern in patterns for reading in readings(pattern))
    return tuple(tools for servers, tools in halves if fnmatchcase(server, servers))
