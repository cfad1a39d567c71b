from dataclasses import asdict
from typing import Annotated

import typer

from gateway.cli.options import ConfigFile, DataDir, Json, server_names
from gateway.cli.output import FAILED, fail, print_json, say, show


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

    process.run(
        server_checks.try_servers(settings, wanted, data_dir, timeout, report, connect=connect), silent=True
    )
    failed = [verdict for verdict in verdicts if verdict.state == "failed"]
    if len(verdicts) < len(wanted):
        fail("Stopped before every server was tried.")
    if as_json:
        servers = [asdict(verdict) for verdict in sorted(verdicts, key=lambda v: wanted.index(v.name))]
        print_json({"ok": not failed, "servers": servers, "warnings": settings.warnings})
    elif verdicts:
        say(f"{len(failed)} of {len(verdicts)} failed." if failed else "No faults. Next: toolbooth serve")
    if failed:
        raise typer.Exit(FAILED)
