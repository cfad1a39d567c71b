"""What a user may use. `ServerAccess` alone decides this, for lists, search, suggestions and every call."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import NamedTuple

from gateway.access.identity import User
from gateway.config import Config, Rule
from gateway.config.team import readings

EVERYONE = "*"

ANY_TOOL = ""
"""A tool name that asks whether any tool of a server could be allowed, before the server has been listed."""


class Permissions(NamedTuple):
    """All that decides what a user may use."""

    groups: frozenset[str]
    """The user's groups that an access rule names, `EVERYONE` included."""


def permissions_of(config: Config, user: User) -> Permissions:
    """Compute the user's permissions. They hold for this `config` alone, so never keep them over a reload."""
    return Permissions((user.groups | {EVERYONE}).intersection(config.access or ()))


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

    def among(self, matching: Callable[[tuple[str, ...]], int], read_only: int) -> int:
        """Return the permitted ones of some tools. Each of the numbers is a set, with one bit for a tool."""
        granted = matching(self.allowed) | (matching(self.readable) & read_only)
        return granted & matching(self.offered) & ~matching(self.withheld + self.denied)

    def permits(self, tool: str | None, read_only: bool = True) -> bool:
        if tool:
            return _permits_tool(self, tool, read_only)
        if "*" in self.denied:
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
    denied: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ("*",) if config.access is None else ()
    for rule in _rules_for(config, permissions):
        denied += _tool_patterns(rule.deny, server)
        if rule.read_only:
            readable += _tool_patterns(rule.allow, server)
        else:
            allowed += _tool_patterns(rule.allow, server)
    offered = ("*",) if entry.allow_tools is None else entry.allow_tools
    return ServerAccess(offered, entry.deny_tools, denied, allowed, readable)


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
def _tool_patterns(patterns: tuple[str, ...], server: str) -> tuple[str, ...]:
    # The two names are matched apart, so that `a__*` cannot reach a server called `a__b`.
    halves = (reading for pattern in patterns for reading in readings(pattern))
    return tuple(tools for servers, tools in halves if fnmatchcase(server, servers))
