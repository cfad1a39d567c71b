"""One page of the audit trail, for admins."""

from dataclasses import dataclass, replace

from gateway.console.reports.events import Event, event_of
from gateway.console.reports.visibility import AuditVisibility, tool_label
from gateway.store.audit import AuditFilter, AuditRows, Position

ROWS = 50
MOST_COUNTED = 10_000  # counting further would read the whole trail for each page


@dataclass(frozen=True)
class Trail:
    events: list[Event]
    """Newest first."""
    count: int
    """How many match on all pages. Counting stops just past `MOST_COUNTED`."""
    newer: Position | None
    """Where the newer page begins, if there is one. `older` likewise."""
    older: Position | None


def _by_recorded_names(wanted: AuditFilter, visibility: AuditVisibility) -> AuditFilter:
    """Translate the names that clients see, which can be shortened or respelled, into those in the trail."""
    catalog = visibility.visible
    if wanted.named and (tool := catalog.withheld_tool(wanted.named)):
        wanted = replace(wanted, named=tool_label(tool.server, tool.original))
    if "server" in wanted.equal and (server := catalog.withheld_server(wanted.equal["server"])):
        wanted = replace(wanted, equal={**wanted.equal, "server": server})
    return wanted


def read_trail(
    audit: AuditRows, visibility: AuditVisibility, wanted: AuditFilter, past: Position | None, newer: bool
) -> Trail:
    """Read the page that is just older than `past`, or just `newer`. Blocks on the database."""
    wanted = _by_recorded_names(wanted, visibility)
    rows = audit.page(wanted, ROWS + 1, past, newer=newer)
    has_more = len(rows) > ROWS
    if past and (not rows or (newer and not has_more)):  # the link's rows have expired, or are the newest
        return read_trail(audit, visibility, wanted, None, False)
    rows = rows[:ROWS][:: -1 if newer else 1]
    return Trail(
        [event_of(row, visibility) for row in rows],
        audit.count(wanted, MOST_COUNTED + 1) if past or has_more else len(rows),
        (rows[0]["time"], rows[0]["id"]) if past else None,
        (rows[-1]["time"], rows[-1]["id"]) if has_more else None,
    )
