"""`toolbooth explain`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import ConfigFile, DataDir, Json
from gateway.cli.output import FAILED, fail, print_json, say, show
from gateway.cli.people import no_such_user, storable

if TYPE_CHECKING:
    from gateway.app import Gateway


async def _list_dashboard(gateway: "Gateway") -> None:
    """The dashboard's tools are never cached, since it runs inside the gateway."""
    from gateway.catalog.listing import UpstreamListing
    from gateway.config.built_in import is_built_in
    from gateway.config.schema import DASHBOARD
    from gateway.console.dashboard import dashboard_server

    if is_built_in(gateway.current.config.servers.get(DASHBOARD)):
        listed = await dashboard_server(gateway.reports).list_tools()
        tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
        gateway.catalog.put(DASHBOARD, gateway.registry.shared_owner, UpstreamListing(tools=tools))


def explain(
    user: Annotated[
        str, typer.Argument(metavar="USER", callback=storable, help="The person's name, as in `user list`.")
    ],
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool, as server__tool.")],
    tool_set: Annotated[
        str | None, typer.Option("--set", metavar="SET", help="Ask as if within this tool set.")
    ] = None,
    as_json: Json = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Say whether a person may use a tool, and which rule decides. Exits with 1 if they may not."""
    from gateway.catalog.explain import Explainer, Verdict
    from gateway.cli import process
    from gateway.cli.idle_gateway import idle_gateway
    from gateway.cli.keys import refuse_unknown_set
    from gateway.config import load_config

    verdict: Verdict | None = None

    async def ask() -> None:
        nonlocal verdict
        async with idle_gateway(load_config(config), data_dir) as gateway:
            if (account := gateway.store.users.find(user)) is None:
                fail(no_such_user(user))
            refuse_unknown_set(gateway.current.config, tool_set)
            if not gateway.current.config.files:
                say("Warning: there is no configuration here. Give the gateway's with --config.")
            await _list_dashboard(gateway)
            explainer = Explainer(gateway.current.config, gateway.catalog, gateway.broker)
            verdict = explainer.explain(account, gateway.store.keys.all(user), tool, tool_set)
        if as_json:
            print_json({"user": user, "tool": tool, **asdict(verdict)})
        else:
            show("\n".join([verdict.sentence(user, tool), *verdict.notes]))

    process.run(ask(), quiet=True)
    if not (verdict and verdict.allowed):  # an interruption must not read as a yes
        raise typer.Exit(FAILED)
