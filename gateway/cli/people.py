"""`toolbooth user`. It changes the database, and running gateways follow it."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.cli.options import Command, ConfigFile, DataDir, Json, opened_store, record_admin_action
from gateway.cli.output import BAD_USAGE, fail, print_rows, say

if TYPE_CHECKING:
    from gateway.config import Config
    from gateway.store.database import Guard

T = TypeVar("T")

user = typer.Typer(name="user", help="The people who may use the gateway.", no_args_is_help=True)


def storable(argument: str) -> str:
    """Replace the bytes that are not UTF-8, which no database can be asked for."""
    return argument.encode(errors="replace").decode()


Name = Annotated[
    str, typer.Argument(metavar="NAME", callback=storable, help="The person's name, as in `user list`.")
]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="GROUP", help="Repeat it for several.")]


def _keeping_admin(config: "Config | None") -> "Guard":
    """A configuration with no identity provider may not be the gateway's, so it judges nobody."""
    from gateway.access.identity.accounts import keeping_admin

    return keeping_admin(config.auth if config and (config.auth.oidc or config.auth.github) else None)


def warning_of_lockout(file: Path | None, change: Callable[["Guard"], T]) -> T:
    """Make the change even if it shuts out the last admin, since these commands can also undo that."""
    from gateway.store.last_admin import LastAdmin

    try:
        return change(_keeping_admin(config_if_any(file)))
    except LastAdmin:
        say("Warning: no admin can sign in now. See `user update --admin`, `user enable` and `key create`.")
        return change(nullcontext)


def config_if_any(file: Path | None) -> "Config | None":
    """These commands need no configuration, and may run where there is none or its secrets are not set."""
    from gateway.config import ConfigError, load_config

    try:
        config = load_config(file)
    except ConfigError:
        return None
    return config if config.files else None


def no_such_user(name: str) -> str:
    return f"There is no user {name!r}. `toolbooth user list` shows them."


def _change(file: Path | None, data_dir: Path | None, action: str, name: str, **changes: object) -> None:
    with opened_store(data_dir) as store:
        if not warning_of_lockout(file, partial(store.users.change, name, **changes)):
            fail(no_such_user(name))
        detail = ", ".join(f"{field}: {value}" for field, value in changes.items())
        record_admin_action(store, action, name, detail)


def _groups(given: list[str] | None) -> list[str]:
    from gateway.access.identity.accounts import checked_groups

    try:
        return checked_groups(map(storable, given or ()), "--group")
    except ValueError as error:
        fail(error, BAD_USAGE)


def _warn_of_groups(file: Path | None, name: str, groups: list[str], *, service: bool = False) -> None:
    from gateway.cli.unmatched import groups_without_a_rule

    if (groups or service) and (config := config_if_any(file)):
        for warning in groups_without_a_rule(config, name, groups):
            say(f"Warning: {warning}")
        if service and config.access is None:
            say(f'Warning: without "access" rules {name} may use everything. Narrow its keys with --set.')
        elif service and not groups:
            say(f"Warning: {name} is in no group, so it may use nothing. `user update --group` changes that.")


@user.command("add", cls=Command)
def add_user(
    name: Name,
    group: Groups = None,
    admin: Annotated[bool, typer.Option("--admin", help="Mark them as an admin.")] = False,
    service: Annotated[
        bool, typer.Option("--service", help="For a program: it gets its groups' rules, and not the rule *.")
    ] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Add a person, or an account for a program."""
    from gateway.access.identity.accounts import checked_name, described_account

    try:
        checked_name(name)
    except ValueError as error:
        fail(error, BAD_USAGE)
    groups = _groups(group)
    with opened_store(data_dir) as store:
        if not store.users.add(name, groups, admin=admin, service=service):
            fail(f"There is a user {name!r} already. `toolbooth user update` changes them.")
        record_admin_action(store, "user add", name, described_account(groups, admin, service))
    _warn_of_groups(config, name, groups, service=service)
    say(f"Added {name}. Next: toolbooth key create {name}")
    if "@" in name and not service:
        say("If they will use single sign-on, make no key yet: an account with a key is never claimed.")


@user.command("update", cls=Command)
def update_user(
    name: Name,
    group: Groups = None,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin")] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Replace the groups that an admin gave a person (--group "" for none), or their admin mark."""
    changes = {"groups": _groups(group) if group else None, "admin": admin}
    if not (changes := {field: value for field, value in changes.items() if value is not None}):
        fail("Say what to change: --group, --admin or --no-admin.", BAD_USAGE)
    _change(config, data_dir, "user update", name, **changes)
    _warn_of_groups(config, name, _groups(group))
    say(f"Updated {name}.")


@user.command("disable", cls=Command)
def disable_user(name: Name, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """Shut a person out, and end their sign-ins."""
    _change(config, data_dir, "user disable", name, disabled=True)
    say(f"Disabled {name}.")


@user.command("enable", cls=Command)
def enable_user(name: Name, data_dir: DataDir = None) -> None:
    """Let a disabled person in again. Their keys work again too."""
    _change(None, data_dir, "user enable", name, disabled=False)
    say(f"Enabled {name}.")


@user.command("remove", cls=Command)
def remove_user(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Even if they are the last admin.")] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """End a person's access, revoke their upstream grants and delete their data. The audit trail stays."""
    from asyncio import CancelledError

    from gateway.cli import process
    from gateway.cli.idle_gateway import idle_gateway
    from gateway.config import load_config
    from gateway.store.last_admin import LastAdmin

    async def remove() -> None:
        async with idle_gateway(load_config(config), data_dir) as gateway:

            def audit(action: str, detail: str) -> None:
                record_admin_action(gateway.store, action, name, detail)

            guard = nullcontext if force else _keeping_admin(gateway.current.config)
            try:
                removal = await gateway.offboarding.remove(name, guard, audit)
            except CancelledError:
                fail(f"Interrupted. Run the command again to finish removing {name}.")
            except LastAdmin:
                fail(f"{name} is the last admin who can sign in. Make another admin first, or add --force.")
            if removal is None:
                fail(no_such_user(name))
        revoked = [f"Their access to {server} was revoked at its provider." for server in removal.revoked]
        say("\n".join([f"Removed {name}.", *revoked, *removal.warnings]))

    process.run(remove(), quiet=True)


@user.command("list", cls=Command)
def list_users(as_json: Json = False, data_dir: DataDir = None) -> None:
    """List the people, with the groups that an admin or their provider gave them."""
    from gateway.access.identity.admission import groups_of

    with opened_store(data_dir) as store:
        rows = [
            {"name": a.name, "groups": sorted(groups_of(a)), "admin": a.admin, "disabled": a.disabled}
            | {"issuer": a.issuer, "subject": a.subject, "service": a.service}
            for a in store.users.all()
        ]
    print_rows(
        rows, as_json=as_json, if_none="There are no users yet. Add one with `toolbooth user add NAME`."
    )
