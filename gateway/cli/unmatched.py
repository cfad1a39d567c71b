"""Finds the patterns and groups that match nothing. A mistyped one is legal, and silently has no effect."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from rapidfuzz import fuzz, process

from gateway.access.approvals.decisions import approver_in
from gateway.access.identity.admission import groups_of, user_for
from gateway.access.identity.user import Credential
from gateway.access.policy import EVERYONE
from gateway.config import Config, ServerConfig
from gateway.config.built_in import with_dashboard
from gateway.config.keys import did_you_mean, nearest
from gateway.config.presets import PRESETS
from gateway.config.team import readings
from gateway.store import Account
from gateway.upstream.names import SEPARATOR

ListedTools = Mapping[str, Collection[str] | None]
"""The parameters of each of a server's tools, or None where they cannot be told."""


def unmatched_patterns(config: Config, tools: Mapping[str, ListedTools]) -> Iterator[str]:
    """`tools` has those of the servers whose whole list is known. No other server is judged."""
    for server, entry in config.servers.items():
        for key, pattern, found in _entry_patterns(entry, tools[server]) if server in tools else ():
            if not found:
                hint = did_you_mean(_nearest_tool(pattern, tools[server]))
                yield f"mcpServers.{server}.{key}: {pattern!r} matches none of its tools.{hint}"
        for pattern, why in _rule_faults(entry, tools[server]) if server in tools else ():
            yield f"mcpServers.{server}.toolRules: {pattern!r} {why}"
    servers = with_dashboard(config).servers
    for hook in config.hooks:
        for pattern in hook.tools:
            if fault := _access_fault(pattern, servers, tools):
                yield f"hooks: {pattern!r} {fault}"
    rules = {f"toolSets.{name}": tool_set for name, tool_set in config.tool_sets.items()}
    rules |= {f"access.{group}": rule for group, rule in (config.access or {}).items()}
    for place, rule in rules.items():
        for key, patterns in (("allow", rule.allow), ("deny", rule.deny)):
            for pattern in patterns:
                if fault := _access_fault(pattern, servers, tools):
                    yield f"{place}.{key}: {pattern!r} {fault}"


def _entry_patterns(entry: ServerConfig, tools: Collection[str]) -> Iterator[tuple[str, str, bool]]:
    """Each pattern that the operator wrote, with its key and whether it matches a tool."""
    preset = PRESETS.get(entry.preset or "", {})
    for key, patterns in (
        ("allowTools", entry.allow_tools or ()),
        (
            "denyTools",
            [pattern for pattern in entry.deny_tools if pattern not in preset.get("denyTools", ())],
        ),
        ("readOnlyTools", entry.read_only_tools),
        ("toolRules", entry.tool_rules),
        ("alwaysLoad", () if isinstance(entry.always_load, bool) else entry.always_load),
    ):
        yield from ((key, pattern, _matches_any(pattern, tools)) for pattern in patterns)
    own = (name for name in entry.search_phrases if name not in preset.get("searchPhrases", ()))
    yield from (("searchPhrases", name, name in tools) for name in own)


def _rule_faults(entry: ServerConfig, tools: ListedTools) -> Iterator[tuple[str, str]]:
    for pattern, rule in entry.tool_rules.items():
        of_each = [parameters for tool, parameters in tools.items() if fnmatchcase(tool, pattern)]
        known = {name for parameters in of_each for name in parameters or ()}
        for name in sorted(rule.arguments.keys() - known) if of_each and None not in of_each else ():
            yield (
                pattern,
                f"limits {name!r}, which none of its tools has.{did_you_mean(nearest(name, known))}",
            )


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
    named = {*config.access, *(group for _, approvers in _approving_groups(config) for group in approvers)}
    for group in groups:
        if group not in named:
            hint = did_you_mean(nearest(group, named - {EVERYONE}))
            yield f'{person} is in the group {group!r}, which no rule in "access" names.{hint}'


def unmatched_groups(config: Config, accounts: Collection[Account]) -> Iterator[str]:
    """Compare the rules with the people. A provider sends groups that we need not use, and may send any."""
    for account in accounts:
        if not account.disabled:
            yield from groups_without_a_rule(config, account.name, account.groups)
    held = {group for account in accounts for group in groups_of(account)}
    held.update(*(user_for(account, Credential()).groups_among(config.access or ()) for account in accounts))
    unused = held.difference(config.access or ())
    for group in config.access or ():
        if group == EVERYONE or group in held:
            continue
        in_other_case = next((other for other in sorted(unused) if other.lower() == group.lower()), None)
        if in_other_case or not _more_may_come(config, accounts):
            # Another spelling has had its own warning above, which points to this rule.
            yield f"access.{group}: nobody is in this group.{did_you_mean(in_other_case)}"


def missing_approvers(config: Config, accounts: Collection[Account]) -> Iterator[str]:
    """Find the approvals that nobody can give, whose tools can therefore never run."""
    people = (account for account in accounts if not account.disabled and not account.service)
    held = {group for person in people for group in groups_of(person)}
    for place, groups in _approving_groups(config):
        if not config.auth.enabled:
            yield f'{place} needs another person\'s approval. Switch "auth" on, or make it "self".'
        elif not _more_may_come(config, accounts) and EVERYONE not in groups and held.isdisjoint(groups):
            hint = did_you_mean(nearest(groups[0], held))
            yield f"{place} needs approval from {approver_in(groups)}, and there is none.{hint}"


def _more_may_come(config: Config, accounts: Collection[Account]) -> bool:
    return not accounts or bool(config.auth.oidc or config.auth.github)


def _approving_groups(config: Config) -> Iterator[tuple[str, tuple[str, ...]]]:
    for server, entry in config.servers.items():
        for pattern, rule in entry.tool_rules.items():
            if isinstance(rule.approval, tuple):
                yield f"mcpServers.{server}.toolRules: {pattern!r}", rule.approval
