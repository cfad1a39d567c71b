"""`toolbooth user`, `key` and `token`. They change the database, and running gateways follow it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import Command, ConfigFile, DataDir, Json, opened_store, record_admin_action
from gateway.cli.output import BAD_USAGE, fail, print_rows, say, timestamp

user = typer.Typer(name="user", help="The people who may use the gateway.", no_args_is_help=True)
key = typer.Typer(name="key", help="Personal keys.", no_args_is_help=True)
token = typer.Typer(name="token", help="The clients that people have signed in to.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The person's name, as in `user list`.")]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="GROUP", help="Repeat it for several.")]


def _change(data_dir: Path | None, action: str, name: str, **changes: object) -> None:
    with opened_store(data_dir) as store:
        if not store.users.change(name, **changes):
            fail(f"There is no user {name!r}. `toolbooth user list` shows them.")
        detail = ", ".join(f"{field}: {value}" for field, value in changes.items())
        record_admin_action(store, action, name, detail)


def _groups(given: list[str] | None) -> list[str]:
    groups = sorted({group.strip() for group in given or ()} - {""})
    if any("," in group and "=" not in group for group in groups):  # an LDAP name has commas, but also =
        fail("Give each group its own --group, rather than a list with commas.", BAD_USAGE)
    return groups


def _warn_of_unknown_groups(config: Path | None, name: str, groups: list[str]) -> None:
    from gateway.cli.unmatched import groups_without_a_rule
    from gateway.config import ConfigError, load_config

    # These commands need no configuration, and may run where its secrets are not set.
    with suppress(ConfigError):
        for warning in groups_without_a_rule(load_config(config), name, groups) if groups else ():
            say(f"Warning: {warning}")


@user.command("add", cls=Command)
def add_user(
    name: Name,
    group: Groups = None,
    admin: Annotated[bool, typer.Option("--admin", help="Mark them as an admin.")] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Add a person who signs in with a personal key."""
    from gateway.access.identity.user import USER_NAME

    if not USER_NAME.fullmatch(name):
        fail(
            "A name is up to 128 letters, digits and . @ + - _ and begins with a letter or a digit.",
            BAD_USAGE,
        )
    groups = _groups(group)
    with opened_store(data_dir) as store:
        if not store.users.add(name, groups, admin=admin):
            fail(f"There is a user {name!r} already. `toolbooth user update` changes them.")
        record_admin_action(store, "user add", name, f"groups: {groups}, admin: {admin}")
    _warn_of_unknown_groups(config, name, groups)
    say(f"Added {name}. Next: toolbooth key create {name}")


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
    _change(data_dir, "user update", name, **changes)
    _warn_of_unknown_groups(config, name, _groups(group))
    say(f"Updated {name}.")


@user.command("disable", cls=Command)
def disable_user(name: Name, data_dir: DataDir = None) -> None:
    """Shut a person out, and end their sign-ins."""
    _change(data_dir, "user disable", name, disabled=True)
    say(f"Disabled {name}.")


@user.command("enable", cls=Command)
def enable_user(name: Name, data_dir: DataDir = None) -> None:
    """Let a disabled person in again. Their keys work again too."""
    _change(data_dir, "user enable", name, disabled=False)
    say(f"Enabled {name}.")


@user.command("list", cls=Command)
def list_users(as_json: Json = False, data_dir: DataDir = None) -> None:
    """List the people, with the groups that an admin or their provider gave them."""
    from gateway.access.identity.admission import groups_of

    with opened_store(data_dir) as store:
        rows = [
            {"name": a.name, "groups": sorted(groups_of(a)), "admin": a.admin, "disabled": a.disabled}
            | {"issuer": a.issuer, "subject": a.subject}
            for a in store.users.all()
        ]
    print_rows(
        rows, as_json=as_json, if_none="There are no users yet. Add one with `toolbooth user add NAME`."
    )


@key.command("create", cls=Command)
def create_key(name: Name, data_dir: DataDir = None) -> None:
    """Make a key for a person and print it. It cannot be shown again."""
    from gateway.access.identity import tokens

    secret = tokens.mint(tokens.KEY)
    with opened_store(data_dir) as store:
        if (account := store.users.find(name)) is None:
            fail(f"There is no user {name!r}. Add them with `toolbooth user add`.")
        if account.disabled:
            fail(f"{name} is disabled. Use `toolbooth user enable` first.")
        created = store.keys.add(name, tokens.digest(secret))
        record_admin_action(store, "key create", name, credential=created.id)
    typer.echo(secret)
    say(f"That is key {created.id} of {name}. It cannot be shown again.")


@key.command("list", cls=Command)
def list_keys(as_json: Json = False, data_dir: DataDir = None) -> None:
    """List the keys by their ids."""
    with opened_store(data_dir) as store:
        rows = [{"id": k.id, "user": k.user, "created": timestamp(k.created)} for k in store.keys.all()]
    print_rows(rows, as_json=as_json, if_none="There are no keys. Make one with `toolbooth key create NAME`.")


@key.command("revoke", cls=Command)
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID")], data_dir: DataDir = None) -> None:
    """Revoke a key, and the sign-ins that were made with it."""
    with opened_store(data_dir) as store:
        if (owner := store.keys.revoke(key_id)) is None:
            # The id is not echoed, since people paste the key itself here.
            fail("There is no key with that id. `toolbooth key list` shows the ids.")
        record_admin_action(store, "key revoke", owner, credential=key_id)
    say(f"Revoked a key of {owner}.")


@token.command("list", cls=Command)
def list_tokens(as_json: Json = False, data_dir: DataDir = None) -> None:
    """List the sign-ins: one for each person and client."""
    with opened_store(data_dir) as store:
        rows = [
            {"id": g.id, "user": g.user, "client": g.client_name}
            | {"created": timestamp(g.created), "expires": timestamp(g.expires)}
            for g in store.grants.all()
        ]
    print_rows(rows, as_json=as_json, if_none="Nobody has signed in to a client.")


@token.command("revoke", cls=Command)
def revoke_token(grant_id: Annotated[str, typer.Argument(metavar="ID")], data_dir: DataDir = None) -> None:
    """Revoke a sign-in with all its tokens."""
    with opened_store(data_dir) as store:
        if (grant := store.grants.revoke(grant_id)) is None:
            fail("There is no sign-in with that id. `toolbooth token list` shows the ids.")
        record_admin_action(store, "token revoke", grant.user, credential=grant_id)
    say(f"Revoked a sign-in of {grant.user}.")
