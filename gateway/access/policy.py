"""What a user may use. `permits` alone decides this, for lists, search, suggestions and every call."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from gateway.access.identity import User
from gateway.config import Config, Rule
from gateway.config.team import readings

EVERYONE = "*"

ANY_TOOL = ""
"""A tool name that asks whether any tool of a server could be allowed, before the server has been listed."""


class Permissions(NamedTuple):
    """All that decides what a user may use. Users with equal ones share their cached catalogue."""

    groups: frozenset[str]
    """The user's groups that an access rule names, `EVERYONE` included."""


def permissions_of(config: Config, user: User) -> Permissions:
    """Compute the user's permissions. They hold for this `config` alone, so never keep them over a reload."""
    return Permissions((user.groups | {EVERYONE}).intersection(config.access or ()))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def permits(
    config: Config, permissions: Permissions, server: str, tool: str | None, read_only: bool = True
) -> bool:
    """Whether the user may use a tool, given by its upstream name. None stands for resources and prompts."""
    entry = config.servers.get(server)
    if entry is None or entry.disabled:
        return False
    if tool:
        offered = entry.allow_tools is None or matches(tool, entry.allow_tools)
        if not offered or (entry.deny_tools and matches(tool, entry.deny_tools)):
            return False
    if config.access is None:
        return True
    allowed = False
    for rule in _rules_for(config, permissions):
        if _covers(rule.deny, server, tool):
            return False
        if tool == ANY_TOOL:
            allowed = allowed or bool(_tool_patterns(rule.allow, server))
        elif read_only or not rule.read_only:
            allowed = allowed or _covers(rule.allow, server, tool)
    return allowed


def calls_per_minute(config: Config, permissions: Permissions) -> int | None:
    """The rate limit: the most generous figure among the user's rules, or else the general one."""
    stated = [rule.calls_per_minute for rule in _rules_for(config, permissions) if rule.calls_per_minute]
    return max(stated, default=config.limits.calls_per_minute)


def _rules_for(config: Config, permissions: Permissions) -> list[Rule]:
    return [config.access[group] for group in permissions.groups] if config.access else []


@lru_cache(maxsize=16_384)
def _covers(patterns: tuple[str, ...], server: str, tool: str | None) -> bool:
    tools = _tool_patterns(patterns, server)
    return "*" in tools or bool(tool and tools and matches(tool, tools))


@lru_cache(maxsize=4_096)
def _tool_patterns(patterns: tuple[str, ...], server: str) -> tuple[str, ...]:
    # The two names are matched apart, so that `a__*` cannot reach a server called `a__b`.
    halves = (reading for pattern in patterns for reading in readings(pattern))
    return tuple(tools for servers, tools in halves if fnmatchcase(server, servers))
