"""Finds the patterns and groups that match nothing. A mistyped one is legal, and silently has no effect."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from rapidfuzz import fuzz, process

from gateway.access.identity.admission import groups_of
from gateway.access.policy import EVERYONE
from gateway.config import Config, ServerConfig
from gateway.config.built_in import with_dashboard
from gateway.config.keys import did_you_mean, nearest
from gateway.config.presets import PRESETS
from gateway.config.team import readings
from gateway.store import Account
from gateway.upstream.names import SEPARATOR


def unmatched_patterns(config: Config, tools: Mapping[str, Collection[str]]) -> Iterator[str]:
    """`tools` has the tool names of the servers whose whole list is known. No other server is judged."""
    for server, entry in config.servers.items():
        for key, pattern, found in _entry_patterns(entry, tools[server]) if server in tools else ():
            if not found:
                hint = did_you_mean(_nearest_tool(pattern, tools[server]))
                yield f"mcpServers.{server}.{key}: {pattern!r} matches none of its tools.{hint}"
    servers = with_dashboard(config).servers
    for group, rule in (config.access or {}).items():
        for key, patterns in (("allow", rule.allow), ("deny", rule.deny)):
            for pattern in patterns:
                if fault := _access_fault(pattern, servers, tools):
                    yield f"access.{group}.{key}: {pattern!r} {fault}"


def _entry_patterns(entry: ServerConfig, tools: Collection[str]) -> Iterator[tuple[str, str, bool]]:
    """Each pattern that the operator wrote, with its key and whether it matches a tool."""
    of_preset = PRESETS.get(entry.preset or "", {}).get("denyTools", ())
    for key, patterns in (
        ("allowTools", entry.allow_tools or ()),
        ("denyTools", [pattern for pattern in entry.deny_tools if pattern not in of_preset]),
        ("readOnlyTools", entry.read_only_tools),
        ("alwaysLoad", () if isinstance(entry.always_load, bool) else entry.always_load),
    ):
        yield from ((key, pattern, _matches_any(pattern, tools)) for pattern in patterns)
    yield from (("searchPhrases", name, name in tools) for name in entry.search_phrases)


def _access_fault(pattern: str, servers: Iterable[str], tools: Mapping[str, Collection[str]]) -> str | None:
    # One that reaches no server is reported when the configuration is read.
    reached = [(s, tool) for glob, tool in readings(pattern) for s in servers if fnmatchcase(s, glob)]
    if not reached or any(s not in tools or _matches_any(tool, tools[s]) for s, tool in reached):
        return None
    near = (f"{s}{SEPARATOR}{name}" for s, tool in reached if (name := _nearest_tool(tool, tools[s])))
    return f"matches no tool.{did_you_mean(next(near, None))}"


def _matches_any(pattern: str, tools: Collection[str]) -> bool:
    return pattern == "*" or any(fnmatchcase(tool, pattern) for tool in tools)


def _nearest_tool(pattern: str, tools: Collection[str]) -> str | None:
    """The tool meant by a pattern with other separators, another case, a server's prefix or a typo."""

    def folded(name: str) -> str:
        return re.sub(r"[-_. ]", "", name).lower()

    own = pattern.rpartition(SEPARATOR)[2]
    if same := next((tool for tool in sorted(tools) if fnmatchcase(folded(tool), folded(own))), None):
        return same
    if "*" not in own:
        return nearest(own, tools)
    letters = own.replace("*", "")
    match = process.extractOne(
        letters, sorted(tools), scorer=fuzz.partial_ratio, processor=folded, score_cutoff=75
    )
    return match[0] if match else None


def groups_without_a_rule(config: Config, person: str, groups: Iterable[str]) -> Iterator[str]:
    if config.access is None:
        return
    for group in groups:
        if group not in config.access:
            hint = did_you_mean(nearest(group, config.access.keys() - {EVERYONE}))
            yield f'{person} is in the group {group!r}, which no rule in "access" names.{hint}'


def unmatched_groups(config: Config, accounts: Collection[Account]) -> Iterator[str]:
    """Compare the rules with the people. A provider sends groups that we need not use, and may send any."""
    for account in accounts:
        if not account.disabled:
            yield from groups_without_a_rule(config, account.name, account.groups)
    held = {group for account in accounts for group in groups_of(account)}
    more_may_come = not accounts or config.auth.oidc or config.auth.github
    unused = held.difference(config.access or ())
    for group in config.access or ():
        if group == EVERYONE or group in held:
            continue
        in_other_case = next((other for other in sorted(unused) if other.lower() == group.lower()), None)
        if in_other_case or not more_may_come:
            # Another spelling has had its own warning above, which points to this rule.
            yield f"access.{group}: nobody is in this group.{did_you_mean(in_other_case)}"
