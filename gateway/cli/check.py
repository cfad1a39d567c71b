import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import ConfigFile, DataDir, Json, has_database, server_names, unmigrated_database
from gateway.cli.output import FAILED, fail, print_json, say, show

if TYPE_CHECKING:
    from gateway.config import Config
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
    from gateway.catalog.entry_faults import ListedTools
    from gateway.cli import process, scopes, server_checks
    from gateway.cli.hints import no_such_server
    from gateway.cli.preset_advice import preset_warnings
    from gateway.cli.unmatched import missing_approvers, unmatched_groups, unmatched_patterns
    from gateway.upstream.sandbox.kernel import this_kernel
    from gateway.upstream.sandbox.settings import warnings_about

    settings = _with_stored_servers(scopes.load(config), data_dir)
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
            for line in filter(None, (verdict.fix, *verdict.left_out)):
                show(f"{'':<{width + 15}}{line}")

    tools: dict[str, ListedTools] = {}

    async def try_all() -> None:
        tools.update(
            await server_checks.try_servers(settings, wanted, data_dir, timeout, report, connect=connect)
        )

    process.run(try_all(), silent=True)
    failed = [verdict for verdict in verdicts if verdict.state == "failed"]
    if len(verdicts) < len(wanted):
        fail("Stopped before every server was tried.")
    accounts = _accounts(data_dir) if (settings.access or settings.auth.enabled) and not names else []
    found = [
        *_script_warnings(settings),
        *warnings_about(settings),
        *(warning for name in wanted for warning in preset_warnings(settings, name)),
        *unmatched_patterns(settings, tools),
        *unmatched_groups(settings, accounts),
        *missing_approvers(settings, accounts),
    ]
    warnings = [*settings.warnings, *found]
    kernel = this_kernel() if _sandbox_matters(settings) else None
    if as_json:
        servers = [asdict(verdict) for verdict in sorted(verdicts, key=lambda v: wanted.index(v.name))]
        sandbox = {"sandbox": {**asdict(kernel), "enforced": kernel.enforced}} if kernel else {}
        print_json({"ok": not failed, "servers": servers, "warnings": warnings, **sandbox})
    else:
        if kernel:
            say(kernel.summary())
        for advice in filter(None, (verdict.advice for verdict in verdicts)):
            say(f"Note: {advice}")
        for warning in found:
            say(f"Warning: {warning}")
        if verdicts:
            say(_summary(len(failed), len(verdicts), len(warnings)))
    if failed:
        raise typer.Exit(FAILED)


def _sandbox_matters(settings: "Config") -> bool:
    """Whether a sandbox is asked for, or a team's launched server could have one."""
    launched = [entry for entry in settings.servers.values() if entry.command]
    return bool(settings.sandbox or any(entry.sandbox or settings.auth.enabled for entry in launched))


def _script_warnings(settings: "Config") -> list[str]:
    from gateway.pipeline.scripts import why_unavailable

    reason = why_unavailable() if settings.scripts.enabled else None
    return [f"The script tools are not listed, because {reason}"] if reason else []


def _summary(failed: int, tried: int, warnings: int) -> str:
    if failed:
        return f"{failed} of {tried} failed."
    if warnings:
        return f"No server failed, but see the warning{'s' * (warnings > 1)} above. Next: toolbooth serve"
    return "No faults. Next: toolbooth serve"


def _with_stored_servers(settings: "Config", data_dir: Path | None) -> "Config":
    """Add the console's servers, without creating or upgrading a database."""
    from gateway.store import Store, StoreError, Vault, default_data_dir, secret_keys
    from gateway.store.servers import ServerRows
    from gateway.upstream.stored import with_stored_servers

    folder = data_dir or default_data_dir()
    try:
        if has_database(folder):
            with unmigrated_database(folder) as database:
                vault = Vault(database, lambda: secret_keys(folder, os.environ))
                if ServerRows(database, vault).has_table():
                    return with_stored_servers(settings, Store(database), vault)
    except StoreError as error:
        say(f"The console's servers were not checked. {error}")
    return settings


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
