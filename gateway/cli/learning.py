from typing import Annotated

import typer

from gateway.cli.options import Command, DataDir, opened_store, record_admin_action
from gateway.cli.output import say

learning = typer.Typer(
    name="learning", help="What search has learned from people's calls.", no_args_is_help=True
)


@learning.command(cls=Command)
def reset(
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this person taught it.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only about this server's tools.")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Forget what search has learned. Running gateways follow within seconds."""
    from gateway.store.examples import Examples

    only = {column: value for column, value in (("user", user), ("server", server)) if value is not None}
    with opened_store(data_dir) as store:
        count = Examples(store.database).reset(**only)
        record_admin_action(store, "learning reset", user, f"examples: {count}, server: {server or 'any'}")
    say(f"Searches forgotten: {count}.")
