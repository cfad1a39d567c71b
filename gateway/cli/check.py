from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import ConfigFile, DataDir, Json, has_database, server_names, unmigrated_database
from gateway.cli.output import FAILED, fail, print_json, say, show

if TYPE_CHECKING:
    from gateway.store import Account


def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Try only these servers.", autocompletion=server_names),
    ] = None,
    connect: Annotated[bool, typer.Option(help="--no-connect only validates, and starts nothing.")] = True,
    timeout: Annotated[
        int | None, typer.Option(min=1, metavar="SECONDS", help="Default: each server's startupTimeout.")
    ] = None,
    as_json: Json = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Validate the configuration, try each server, and say what to do about those that fail."""
    from gateway.cli import process, scopes, server_checks
    from gateway.cli.hints import no_such_server
    from gateway.cli.preset_advice import preset_warnings
    from gateway.cli.unmatched import unmatched_groups, unmatched_patterns

    settings = scopes.load(config)
    wanted = list(dict.fromkeys(names or settings.servers))
    for name in wanted:
        if name not in settings.servers:
            fail(no_such_server(name, list(settings.servers)))
    if not as_json:
        for warning in settings.warnings:
            say(f"Warning: {warning}")
        if not settings.servers:
            say("No servers yet. Use `toolbooth add`, or `toolbooth import` with a client's file.")
        elif connect:
            say("The configuration is valid. Trying the servers; a first run may download them.")

    verdicts: list[server_checks.Verdict] = []
    width = max(map(len, wanted), default=0)

    def report(verdict: server_checks.Verdict) -> None:
        verdicts.append(verdict)
        if not as_json:
            show(f"{verdict.name:<{width}}  {verdict.state:<11}  {verdict.detail}".rstrip())
            if verdict.fix:
                show(f"{'':<{width + 15}}{verdict.fix}")

    tools: dict[str, list[str]] = {}

    async def try_all() -> None:
        tools.update(
            await server_checks.try_servers(settings, wanted, data_dir, timeout, report, connect=connect)
        )

    process.run(try_all(), silent=True)
    failed = [verdict for verdict in verdicts if verdict.state == "failed"]
    if len(verdicts) < len(wanted):
        fail("Stopped before every server was tried.")
    found = [
        *(warning for name in wanted for warning in preset_warnings(settings, name)),
        *unmatched_patterns(settings, tools),
        *(unmatched_groups(settings, _accounts(data_dir)) if settings.access and not names else ()),
    ]
    warnings = [*settings.warnings, *found]
    if as_json:
        servers = [asdict(verdict) for verdict in sorted(verdicts, key=lambda v: wanted.index(v.name))]
        print_json({"ok": not failed, "servers": servers, "warnings": warnings})
    else:
        for warning in found:
            say(f"Warning: {warning}")
        if verdicts:
            say(_summary(len(failed), len(verdicts), len(warnings)))
    if failed:
        raise typer.Exit(FAILED)


def _summary(failed: int, tried: int, warnings: int) -> str:
    if failed:
        return f"{failed} of {tried} failed."
    if warnings:
        return f"No server failed, but see the warning{'s' * (warnings > 1)} above. Next: toolbooth serve"
    return "No faults. Next: toolbooth serve"


def _accounts(data_dir: Path | None) -> list["Account"]:
    """The people, read without creating or upgrading a database, which --no-connect must not do."""
    from gateway.store import StoreError, default_data_dir
    from gateway.store.users import Users

    folder = data_dir or default_data_dir()
    try:
        if has_database(folder):
            with unmigrated_database(folder) as database:
                return Users(database).all()
    except StoreError as error:
        say(f"People's groups were not checked. {error}")
    return []
