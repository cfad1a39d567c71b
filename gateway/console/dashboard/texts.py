"""Each report as Markdown."""

from gateway.console.dashboard.markdown import bar, document, inert, one_line, pad, sparkline, table, top
from gateway.console.dashboard.text_charts import distinct
from gateway.console.reports.events import Event, EventGroup, Logs
from gateway.console.reports.formatting import (
    NOTHING,
    STATES,
    counted,
    duration,
    moment,
    percent,
    shortened,
    trend,
)
from gateway.console.reports.health import Health, ServerHealth
from gateway.console.reports.inventory import Inventory, ServerEntry
from gateway.console.reports.periods import PeriodName, words_for
from gateway.console.reports.savings import Savings
from gateway.console.reports.usage import Figures, Usage

_MARKS = {"up": "✓", "idle": "○", "starting": "…", "unconnected": "!", "failing": "✗", "down": "✗"}
_SEVERITIES = {"error": ("✗", "Errors"), "warning": ("!", "Warnings"), "info": ("✓", "Other events")}
_CHANGES = {"added": "+", "changed": "±", "removed": "\N{MINUS SIGN}"}
_NAMES_IN_A_CHANGE = 5


def _scope(person: str | None, period: PeriodName, server: str | None = None) -> str:
    whose = "All calls" if person is None else f"Calls of {inert(person)}"
    where = f" to {inert(server)}" if server else ""
    return f"{whose}{where}, {words_for(period)}"


def health(report: Health) -> str:
    if not report.servers:
        return document("## Health", f"{report.summary}.")
    slowest = max(server.latency_ms or 0 for server in report.servers)
    rows = [
        [
            inert(server.name),
            f"{_MARKS[server.state]} {STATES[server.state]}",
            server.transport,
            f"{duration(server.latency_ms)} {bar(server.latency_ms, slowest)}",
            NOTHING if server.tools is None else f"{server.tools:,}",
        ]
        for server in report.servers
    ]
    latency = "Latency (now)" if report.probed else "Latency (p50, 24 h)"
    return document(
        "## Health",
        f"{'!' if report.troubled else '✓'} {report.summary}.",
        *(f"! {warning}" for warning in report.warnings),
        table(["Server", "State", "Transport", latency, "Tools"], rows, right=[3, 4]),
        "### Needs attention" if report.troubled else "",
        "\n".join(map(_trouble, report.troubled)),
    )


def _trouble(server: ServerHealth) -> str:
    link = f" <{server.connect_url}>" if server.connect_url else ""
    return (
        f"- {_MARKS[server.state]} {inert(server.name)}: {inert(server.problem or '', 700)}\n"
        f"  Next: {server.next_step}{link}"
    )


def usage(report: Usage) -> str:
    heading, total = f"## Usage by {report.by}{top(len(report.rows), report.row_count)}", report.total
    scope = _scope(report.person, report.period, report.server)
    searches = f"Apart from calls: {counted(n, 'search', 'searches')}." if (n := report.searches) else ""
    if not total.calls:
        nothing = f"{scope}: no calls, against {total.calls_before:,} in the period before."
        return document(heading, nothing, searches)
    busiest, names = report.rows[0].calls, distinct([each.name for each in report.rows], 60)

    def row(name: str, each: Figures) -> list[str]:
        return [
            name,
            f"{each.calls:,} {bar(each.calls, busiest)}",
            percent(each.error_rate),
            duration(each.p50_ms),
            duration(each.p95_ms),
            sparkline(each.series),
            trend(each.calls, each.calls_before),
        ]

    headings = [report.by.capitalize(), "Calls", "Errors", "p50", "p95", "Over time", "Trend"]
    return document(
        heading,
        f"{scope}: {counted(total.calls, 'call')} ({trend(total.calls, total.calls_before)}), "
        f"{percent(total.error_rate)} errors, p50 {duration(total.p50_ms)}, p95 {duration(total.p95_ms)}.",
        table(headings, map(row, names, report.rows), right=[1, 2, 3, 4]),
        searches,
        "Trends compare calls with the period before. The last step over time is still in progress.",
    )


def logs(report: Logs) -> str:
    errors, warnings, others = (group.count for group in report.groups)
    counts = f"✗ {counted(errors, 'error')} · ! {counted(warnings, 'warning')} · ✓ {others:,} other"
    return document(
        "## Recent events",
        f"{_scope(report.person, report.period, report.server)}: {counts}",
        *(_event_group(group, with_person=report.person is None) for group in report.groups if group.latest),
    )


def _event_group(group: EventGroup, *, with_person: bool) -> str:
    def row(what: str, event: Event) -> list[str]:
        outcome = f"{event.outcome}: {event.detail}" if event.detail else event.outcome
        person = [inert(event.user or NOTHING, 30)] if with_person else []
        return [moment(event.time), *person, what, inert(outcome, 330), duration(event.milliseconds)]

    whats = distinct([event.what for event in group.latest], 60)
    mark, title = _SEVERITIES[group.severity]
    headings = ["Time (UTC)", *(["Person"] if with_person else []), "What", "Outcome", "Took"]
    return document(
        f"### {mark} {title}{top(len(group.latest), group.count, 'latest')}",
        table(headings, map(row, whats, group.latest), right=[len(headings) - 1]),
    )


def catalog(report: Inventory) -> str:
    tools, tokens = sum(s.tool_count for s in report.servers), sum(s.tokens for s in report.servers)
    dearest = max((tool.tokens for tool in report.costliest), default=0)
    names = distinct([tool.name for tool in report.costliest], 60)
    costliest = [
        [
            name,
            f"{tool.tokens:,} {bar(tool.tokens, dearest)}",
            "by name" if tool.deferred else "whole",
        ]
        for name, tool in zip(names, report.costliest, strict=True)
    ]
    changes = [
        f"- {_CHANGES[change.kind]} {moment(change.time)} UTC, {inert(change.server)} {change.kind} "
        + ", ".join(map(inert, change.tools[:_NAMES_IN_A_CHANGE]))
        + top(_NAMES_IN_A_CHANGE, len(change.tools), "first")
        for change in report.changes
    ]
    return document(
        "## Catalog",
        f"{counted(len(report.servers), 'server')} with {counted(tools, 'tool')}, "
        f"whose definitions come to about {counted(tokens, 'token')}.",
        "\n".join(["```text", *map(_branch, report.servers), "```"]) if report.servers else "",
        f"### Costliest definitions{top(len(costliest), tools)}" if costliest else "",
        table(["Tool", "Tokens", "Listed"], costliest, right=[1]) if costliest else "",
        f"### Recent changes{top(len(changes), report.change_count, 'latest')}",
        "\n".join(changes) or "None since the gateway started.",
    )


def _branch(server: ServerEntry) -> str:
    size = "needs connecting" if server.needs_connecting else counted(server.tool_count, "tool")
    short = shortened((tool.original for tool in server.tools), 40)
    names = [one_line(short[tool.original], 120) for tool in server.tools]
    width = max(map(len, names), default=0)
    leaves = [
        f"{pad(name, width)}  {one_line(t.summary, 56)}".rstrip()
        for name, t in zip(names, server.tools, strict=True)
    ]
    if len(leaves) < server.tool_count:
        leaves.append(f"…{top(len(leaves), server.tool_count, 'first')}")
    twigs = [f"{'└─' if n == len(leaves) else '├─'} {leaf}" for n, leaf in enumerate(leaves, start=1)]
    return "\n".join([f"{one_line(server.name, 60)} ({size})", *twigs])


def savings(report: Savings) -> str:
    def compared(without: int, through: int) -> list[str]:
        largest = max(without, through)
        saved = percent(1 - through / without) if without > through else "none"
        return [f"{without:,} {bar(without, largest)}", f"{through:,} {bar(through, largest)}", saved]

    rows = [["Your tool list, once", *compared(report.list_tokens_without, report.list_tokens_with)]]
    if report.scripts:
        label = f"The results of {counted(report.scripts, 'script')}"
        rows.append([label, *compared(report.script_tokens_without, report.script_tokens_with)])
    rows.append(["The period, with searches", *compared(report.tokens_without, report.tokens_with)])
    return document(
        "## Token savings",
        f"{_scope(report.person, report.period)}: {saving_in_words(report)}.",
        table(["Tokens", "Without the gateway", "With it", "Saved"], rows, right=[1, 2, 3]),
        f"Counted: {counted(report.conversations, 'conversation')}, and "
        f"{counted(report.searches, 'search', 'searches')} for {counted(report.search_tokens, 'token')}.",
        f"Method: {report.method}",
    )


def saving_in_words(report: Savings) -> str:
    if not report.conversations:
        return "no calls, so nothing saved yet"
    if report.tokens_saved < 0:
        return f"about {counted(-report.tokens_saved, 'token')} more than without the gateway"
    return f"about {counted(report.tokens_saved, 'token')} saved"


def overview(state: Health, calls: Usage, saved: Savings) -> str:
    return document(
        health(state), usage(calls), f"Tokens: {saving_in_words(saved)}. `savings` has the method."
    )
