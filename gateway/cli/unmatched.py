"""Finds the patterns and groups that match nothing. A mistyped one is legal, and silently has no effect."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from gateway.access.approvals.decisions import approver_in
from gateway.access.identity.admission import groups_of, user_for
from gateway.access.identity.user import Credential
from gateway.access.policy import EVERYONE
from gateway.catalog.entry_faults import ListedTools, entry_faults, matches_any, nearest_tool
from gateway.config import Config
from gateway.config.built_in import with_dashboard
from gateway.config.keys import did_you_mean, nearest
from gateway.config.team import readings
from gateway.store import Account
from gateway.upstream.names import SEPARATOR


def unmatched_patterns(config: Config, tools: Mapping[str, ListedTools]) -> Iterator[str]:
    """`tools` has those of the servers whose whole list is known. No other server is judged."""
    for server, entry in config.servers.items():
        for key, text in entry_faults(entry, tools[server]) if server in tools else ():
            yield f"mcpServers.{server}.{key}: {text}"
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


def _access_fault(pattern: str, servers: Iterable[str], tools: Mapping[str, Collection[str]]) -> str | None:
    # One that reaches no server is reported when the configuration is read.
    reached = [(s, tool) for glob, tool in readings(pattern) for s in servers if fnmatchcase(s, glob)]
    if not reached or any(s not in tools or matches_any(tool, tools[s]) for s, tool in reached):
        return None
    near = (f"{s}{SEPARATOR}{name}" for s, tool in reached if (name := nearest_tool(tool, tools[s])))
    return f"matches no tool.{did_you_mean(next(near, None))}"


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
