"""Compares a server's entry with its tools, to find the patterns and rules that cannot do what was meant."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from rapidfuzz import fuzz, process

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.rules import RuleTable, parameters_of
from gateway.config import ServerConfig
from gateway.config.keys import did_you_mean, nearest
from gateway.config.presets import PRESETS
from gateway.upstream.names import SEPARATOR

ListedTools = Mapping[str, JsonObject]
"""A server's own definitions, by name."""


def entry_faults(entry: ServerConfig, tools: ListedTools) -> Iterator[tuple[str, str]]:
    """Each fault, after the key of the entry that has it."""
    for key, pattern, found in _entry_patterns(entry, tools):
        if not found:
            yield key, f"{pattern!r} matches none of its tools.{did_you_mean(nearest_tool(pattern, tools))}"
    for pattern, why in _rule_faults(entry, tools):
        yield "toolRules", f"{pattern!r} {why}"
    table = RuleTable.of(entry.tool_rules)
    for name, definition in tools.items():
        if (rules := table.for_tool(definition)) and rules.contradiction:
            yield "toolRules", f"{name!r} cannot be called, because {rules.contradiction}."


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
        yield from ((key, pattern, matches_any(pattern, tools)) for pattern in patterns)
    own = (name for name in entry.search_phrases if name not in preset.get("searchPhrases", ()))
    yield from (("searchPhrases", name, name in tools) for name in own)


def _rule_faults(entry: ServerConfig, tools: ListedTools) -> Iterator[tuple[str, str]]:
    for pattern, rule in entry.tool_rules.items():
        matching = (tools[name] for name in tools if rule.arguments and fnmatchcase(name, pattern))
        of_each = [parameters_of(definition["inputSchema"]) for definition in matching]
        known = {name for parameters in of_each for name in parameters or ()}
        for name in sorted(rule.arguments.keys() - known) if of_each and None not in of_each else ():
            yield (
                pattern,
                f"limits {name!r}, which none of its tools has.{did_you_mean(nearest(name, known))}",
            )


def matches_any(pattern: str, tools: Collection[str]) -> bool:
    return pattern == "*" or any(fnmatchcase(tool, pattern) for tool in tools)


def nearest_tool(pattern: str, tools: Collection[str]) -> str | None:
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
