"""Answers whether somebody may use a tool, and why. It reads what is in memory, and starts no server."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gateway.access.approvals.decisions import approver_in, why_impossible
from gateway.access.deciding_rule import deciding_rule
from gateway.access.identity import User
from gateway.access.identity.admission import user_for, why_shut_out
from gateway.access.identity.user import Credential
from gateway.access.policy import matches, permissions_of, permits
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.gateway_tools import CALL, CALL_READ, READ_RESULT, RUN, RUN_READ, SEARCH
from gateway.catalog.rules import Rules, RuleTable
from gateway.config import Config
from gateway.config.keys import did_you_mean, nearest
from gateway.config.team import readings
from gateway.store import Account, Key
from gateway.upstream.credentials import Broker

_GATEWAY_TOOLS = (SEARCH, CALL_READ, CALL, READ_RESULT, RUN_READ, RUN)


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    rule: str
    """What decides, such as `access.interns.deny has "wiki__edit"`."""
    notes: list[str] = field(default_factory=list)
    """What else can stop a call."""

    def sentence(self, person: str, tool: str) -> str:
        return f"{person} {'may' if self.allowed else 'may not'} use {tool}: {self.rule}."


@dataclass(frozen=True)
class Explainer:
    config: Config
    catalog: Catalog
    broker: Broker

    def explain(
        self, account: Account, keys: Sequence[Key], name: str, tool_set: str | None = None
    ) -> Verdict:
        """Judge the tool with this name, which is `server__tool`. `keys` are the person's own."""
        if account.disabled:
            return Verdict(False, "the account is disabled")
        if refusal := why_shut_out(self.config.auth, account):
            return Verdict(False, "the account is no longer admitted", [refusal])
        if name in _GATEWAY_TOOLS:
            return self._of_gateway_tool(name)
        user = user_for(account, Credential()).within(tool_set)
        if (found := self._server_and_tool(user, name)) is None:
            return self._unknown(name)
        server, original = found
        upstream = self.catalog.whole(server, user.id)
        tool = upstream.tools.get(original) if upstream else None
        if upstream and upstream.listing.tools and tool is None:
            if any(each["name"] == original for each in upstream.listing.tools):
                return Verdict(
                    False, f'mcpServers.{server}.review is "hold", and no admin has accepted it yet'
                )
            return self._unknown(name)

        rules, read_only = (tool.rules, tool.read_only) if tool else self._by_name(server, original)
        judge = partial(self._judge, server, original, read_only)
        verdict = judge(user)
        obstacle = rules and (rules.contradiction or why_impossible(user, rules.approvals))
        if verdict.allowed and obstacle:
            return Verdict(False, f"by mcpServers.{server}.toolRules, {obstacle}")
        if upstream and tool is None:
            verdict.notes.append(
                f"{server} has not listed its tools for them, so this goes by the name alone."
            )
        if verdict.allowed:
            verdict.notes.extend(self._conditions(user, server, rules))
            verdict.notes.extend(_keys_that_may_not(user, keys, judge))
            return verdict
        if upstream and tool and self._judge(server, original, True, user).allowed:
            verdict.notes.extend(filter(None, [upstream.pending_mark(tool)]))
        if user.service and judge(replace(user, service=False)).allowed:
            verdict.notes.append(
                "access.* would allow it, but that rule does not apply to a service account."
            )
        return verdict

    def _by_name(self, server: str, tool: str) -> tuple[Rules | None, bool]:
        """The rules for a tool that has not been listed, and whether the operator calls it read-only."""
        entry = self.config.servers[server]
        rules = RuleTable.of(entry.tool_rules).for_tool({"name": tool})
        if rules and rules.read_only is not None:
            return rules, rules.read_only
        return rules, matches(tool, entry.read_only_tools)

    def _judge(self, server: str, tool: str, read_only: bool, user: User) -> Verdict:
        asked = self.config, permissions_of(self.config, user), server, tool, read_only
        return Verdict(permits(*asked), deciding_rule(*asked))

    def _of_gateway_tool(self, name: str) -> Verdict:
        if name in (RUN, RUN_READ) and not self.config.scripts.enabled:
            return Verdict(False, "scripts.enabled is false")
        return Verdict(True, "access rules apply to the tools that it reaches, and not to the gateway's own")

    def _server_and_tool(self, user: User, name: str) -> tuple[str, str] | None:
        """Read a name as a client sees it, or with the server's configured name and the tool's own."""
        catalog = self.catalog.for_user(user)
        if tool := catalog.withheld_tool(name):
            return tool.server, tool.original
        for prefix, original in readings(name):
            if server := prefix if prefix in self.config.servers else catalog.withheld_server(prefix):
                return server, original
        return None

    def _unknown(self, name: str) -> Verdict:
        tools = [tool for upstream in self.catalog.upstreams() for tool in upstream.tools.as_list()]
        close = min((tool.name for tool in tools if tool.original == name), default=None)
        hint = did_you_mean(close or nearest(name, {tool.name for tool in tools}))
        hint = hint.strip() or ("" if readings(name) else "Name it as server__tool.")
        return Verdict(False, "there is no tool of that name", [hint] if hint else [])

    def _conditions(self, user: User, server: str, rules: Rules | None) -> Iterator[str]:
        is_asked = self.catalog.listing(server, user.id).needs_auth and not self.broker.has_credentials(
            server, user.id
        )
        if is_asked or self.broker.lacks_account(server, user.id):
            yield f"{server} has to be connected first."
        if rules:
            for groups in rules.approvals:
                yield f"Each call needs approval from {approver_in(groups) if groups else 'them'}."
            if rules.limit_arguments:
                yield f"mcpServers.{server}.toolRules limits its arguments."


def _keys_that_may_not(user: User, keys: Sequence[Key], judge: Callable[[User], Verdict]) -> Iterator[str]:
    for key in keys:
        name = f'"{key.label}"' if key.label else key.id
        if key.valid_until and key.valid_until <= time.time():
            yield f"Their key {name} has expired."
        elif not (verdict := judge(user.within(key.tool_set))).allowed:
            yield f"Their key {name} may not: {verdict.rule}."
