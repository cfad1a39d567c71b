from typing import Annotated, Any, get_args

import typer

from gateway.cli.options import DataDir, opened_store
from gateway.cli.output import BAD_USAGE, fail, print_rows, say, timestamp
from gateway.cli.times import parse_time

_TABLE_ROWS = 50
_TIME_HELP = "An age such as 30m, 12h or 7d, or an ISO date or time (UTC unless it says otherwise)."


def audit(
    user: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    server: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="Its own name, or server__name.")] = None,
    client: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    kind: Annotated[str | None, typer.Option(help="call, sign-in or admin.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Such as ok or refused. failed is any failure.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=_TIME_HELP)] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, help=f"Only the latest so many. Default: {_TABLE_ROWS}, or all with --json."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Show calls, refusals, sign-ins and admin actions, oldest first."""
    from adapters.protocol import jsonrpc
    from gateway.access.audit.records import Kind, Outcome
    from gateway.store import AuditFilter
    from gateway.store.audit import ANY_FAILURE

    outcomes = (*get_args(Outcome), ANY_FAILURE)
    for option, value, choices in (("--kind", kind, get_args(Kind)), ("--outcome", outcome, outcomes)):
        if value not in (None, *choices):
            fail(f"{option} must be one of: {', '.join(choices)}.", BAD_USAGE)
    columns = {
        "user": user,
        "server": server,
        "target": tool,
        "client": client,
        "kind": kind,
        "outcome": outcome,
    }
    equal = {column: value for column, value in columns.items() if value is not None}
    wanted = AuditFilter.as_typed(equal, parse_time("--since", since), parse_time("--until", until))
    with opened_store(data_dir) as store:
        if not as_json:
            rows = store.audit.latest(wanted, count := limit or _TABLE_ROWS)
            print_rows([_for_table(row) for row in rows], if_none="Nothing matches.")
            if len(rows) == count and not limit:
                say(f"These are the latest {count}. --limit shows more.")
            return
        for row in store.audit.latest(wanted, limit) if limit else store.audit.every(wanted):
            payloads = {
                name: jsonrpc.decode(row[name].encode()) for name in ("arguments", "result") if row[name]
            }
            typer.echo(jsonrpc.encode({**row, **payloads, "time": timestamp(row["time"], "milliseconds")}))


def _for_table(row: dict[str, Any]) -> dict[str, Any]:
    shown = {name: row[name] for name in ("user", "client", "action", "server", "target", "outcome")}
    milliseconds = None if row["milliseconds"] is None else round(row["milliseconds"])
    return {"time": timestamp(row["time"]), **shown, "ms": milliseconds, "detail": row["detail"]}
