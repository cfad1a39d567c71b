"""Puts into words why `policy` permits or refuses something. It decides nothing itself."""

import json
from collections.abc import Iterable, Iterator, Mapping

from gateway.access.policy import Permissions, matches, permits, tool_patterns
from gateway.config import Config
from gateway.config.team import ToolSet

Rules = Mapping[str, ToolSet]
"""Rules by their place in the configuration, such as `access.backend`."""


def deciding_rule(
    config: Config, permissions: Permissions, server: str, tool: str | None, read_only: bool = True
) -> str:
    """Name the setting that decides. The arguments are those of `permits`."""
    entry = config.servers.get(server)
    if entry is None or entry.disabled:
        return f"the server {server} is {'disabled' if entry else 'not configured'}"
    if tool and (pattern := next((each for each in entry.deny_tools if matches(tool, [each])), None)):
        return _has(f"mcpServers.{server}.denyTools", pattern)
    if tool and entry.allow_tools is not None and not matches(tool, entry.allow_tools):
        return f"mcpServers.{server}.allowTools does not include it"

    access = config.access or {}
    rules = {f"access.{group}": access[group] for group in sorted(permissions.groups)}
    by_rules = (
        'there are no "access" rules' if config.access is None else _among(rules, server, tool, read_only)
    )
    if not permits(config, Permissions(permissions.groups), server, tool, read_only):
        return by_rules
    reasons = [by_rules]
    for name in sorted(permissions.tool_sets):
        if name not in config.tool_sets:
            return f"the tool set {name} is no longer configured"
        reasons.append(_among({f"toolSets.{name}": config.tool_sets[name]}, server, tool, read_only))
        if not permits(config, Permissions(permissions.groups, frozenset([name])), server, tool, read_only):
            return reasons[-1]
    return ", and ".join(reasons)


def _among(rules: Rules, server: str, tool: str | None, read_only: bool) -> str:
    for place, rule in rules.items():
        for pattern in _matching(rule.deny, server, tool):
            return _has(f"{place}.deny", pattern)
    # A rule that allows writing comes first, since it decides wherever both kinds match.
    for place, rule in sorted(rules.items(), key=lambda each: each[1].read_only):
        for pattern in _matching(rule.allow, server, tool):
            if rule.read_only and not read_only:
                return f"{place} has readOnly, and the tool is not known to be read-only"
            return _has(f"{place}.allow", pattern)
    return f"nothing in {' or '.join(rules)} allows it" if rules else 'no rule in "access" applies to them'


def _matching(patterns: Iterable[str], server: str, tool: str | None) -> Iterator[str]:
    for pattern in patterns:
        of_server = tool_patterns((pattern,), server)
        if matches(tool, of_server) if tool else "*" in of_server:
            yield pattern


def _has(place: str, pattern: str) -> str:
    return f"{place} has {json.dumps(pattern, ensure_ascii=False)}"
