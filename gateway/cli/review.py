import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import DataDir, Json, opened_store, record_admin_action, server_names
from gateway.cli.output import BAD_USAGE, fail, print_json, say, show

if TYPE_CHECKING:
    from gateway.catalog.review.changes import Review


def review(
    server: Annotated[
        str | None, typer.Argument(metavar="[SERVER]", help="Only this server.", autocompletion=server_names)
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Accept the server's changes.")] = False,
    version: Annotated[
        str | None,
        typer.Option("--version", metavar="ID", help="The version to accept. Default: the one last shown."),
    ] = None,
    as_json: Json = False,
    data_dir: DataDir = None,
) -> None:
    """Show what servers have changed in their tools and instructions, and accept it."""
    from gateway.catalog.review.records import Records, Superseded
    from gateway.config.keys import did_you_mean, nearest

    if (accept and server is None) or (version and not accept):
        fail("To accept, write: toolbooth review SERVER --accept", BAD_USAGE)
    with opened_store(data_dir) as store:
        records, known = Records(store), sorted(store.reviews.serials())
        if server is not None and server not in known:
            hint = did_you_mean(nearest(server, known)) or " Check the name, and --data-dir."
            fail(f"No server called {server!r} has been listed with this data folder.{hint}")
        reviews = [each for name in ([server] if server else known) if (each := records.review(name)).changes]
        if as_json:
            print_json([asdict(each) for each in reviews])
        elif not reviews:
            say("Nothing has changed.")
        for each in reviews:
            if not as_json:
                _show(each)
            shown = records.ledger(each.server).shown
            seen = version or shown or each.version
            if not (as_json and shown):  # a script that polls must not stand in for the admin's eyes
                records.note_shown(each.server, each.version)
            command = shlex.join(["toolbooth", "review", each.server, "--accept", "--version", each.version])
            if not accept:
                say(f"To accept: {command}")
                continue
            try:
                summary = records.accept(each.server, seen)
            except Superseded:
                fail(f"Nothing was accepted: this is not the version that was seen. To accept it: {command}")
            record_admin_action(
                store, "review accept", None, f"version {seen}; {summary}", server=each.server
            )
            say(f"Accepted version {seen} of {each.server}. Running gateways follow within a second.")


def _show(review: "Review") -> None:
    for change in review.changes:
        whose = f", as listed for {change.person}" if change.person else ""
        show("\n".join([f"{review.server}: {change.subject}: {change.kind}{whose}", *change.diff, ""]))
