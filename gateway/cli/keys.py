"""`toolbooth key` and `token`. They change the database, and running gateways follow it."""

import re
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import Command, ConfigFile, DataDir, Json, opened_store, record_admin_action
from gateway.cli.output import BAD_USAGE, fail, print_rows, say, timestamp
from gateway.cli.people import Name, config_if_any, storable, warning_of_lockout
from gateway.cli.times import parse_time

if TYPE_CHECKING:
    from gateway.config import Config

key = typer.Typer(name="key", help="Personal keys.", no_args_is_help=True)
token = typer.Typer(name="token", help="The clients that people have signed in to.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", callback=storable)]

_LONGEST_LIFE_SECONDS = 100 * 365 * 86_400


def _when(seconds: float | None) -> str | None:
    return timestamp(seconds) if seconds else None


def refuse_unknown_set(config: "Config", tool_set: str | None) -> None:
    from gateway.config.keys import did_you_mean, nearest

    if tool_set is not None and tool_set not in config.tool_sets:
        hint = (
            did_you_mean(nearest(tool_set, config.tool_sets))
            or ' Add it to "toolSets", or give the gateway\'s --config.'
        )
        fail(f"There is no tool set {tool_set!r}.{hint}", BAD_USAGE)


def _check_set(file: Path | None, tool_set: str) -> None:
    from gateway.config.team import SET_NAME

    if not tool_set.strip():  # a script's unset variable must not give a key for everything
        fail("--set is empty. Name a tool set, or leave the option out.", BAD_USAGE)
    if config := config_if_any(file):
        refuse_unknown_set(config, tool_set)
    elif re.fullmatch(SET_NAME, tool_set):
        say(f"Warning: no configuration could be read here, so the tool set {tool_set!r} is not checked.")
    else:
        fail(f'No tool set can be called {tool_set!r}. Give one name from "toolSets".', BAD_USAGE)


@key.command("create", cls=Command)
def create_key(
    name: Name,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What the key is for.")] = "",
    expires: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="An age such as 30d, or an ISO date or time (UTC unless it says)."),
    ] = None,
    tool_set: Annotated[
        str | None, typer.Option("--set", metavar="SET", help="Narrow it to this tool set, on every route.")
    ] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Make a key for a person and print it. It cannot be shown again."""
    from gateway.access.identity import tokens
    from gateway.access.identity.new_keys import described, label_in
    from gateway.store import KeyRefused, KeyTerms

    valid_until = parse_time("--expires", expires, ahead=True)
    if valid_until is not None and not 0 < valid_until - time.time() < _LONGEST_LIFE_SECONDS:
        fail("--expires must lie ahead, by less than 100 years. Leave it out for no expiry.", BAD_USAGE)
    if tool_set is not None:
        _check_set(config, tool_set)
    secret = tokens.mint(tokens.KEY)
    with opened_store(data_dir) as store:
        if (account := store.users.find(name)) is None:
            fail(f"There is no user {name!r}. Add them with `toolbooth user add`.")
        if account.disabled:
            fail(f"{name} is disabled. Use `toolbooth user enable` first.")
        try:
            created = store.keys.add(
                name, tokens.digest(secret), KeyTerms(label_in(label), tool_set, valid_until)
            )
        except KeyRefused as refusal:
            fail(refusal, BAD_USAGE)
        record_admin_action(store, "key create", name, described(created), created.id)
    typer.echo(secret)
    say(f"That is key {created.id} of {name}. It cannot be shown again.")


@key.command("list", cls=Command)
def list_keys(as_json: Json = False, data_dir: DataDir = None) -> None:
    """List the keys by their ids."""
    with opened_store(data_dir) as store:
        rows = [
            {"id": k.id, "user": k.user, "created": timestamp(k.created), "label": k.label, "set": k.tool_set}
            | {"expires": _when(k.valid_until), "lastUsed": _when(k.last_used)}
            for k in store.keys.all()
        ]
    print_rows(rows, as_json=as_json, if_none="There are no keys. Make one with `toolbooth key create NAME`.")


@key.command("revoke", cls=Command)
def revoke_key(key_id: Id, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """Revoke a key, and the sign-ins that were made with it."""
    with opened_store(data_dir) as store:
        if (owner := warning_of_lockout(config, partial(store.keys.revoke, key_id))) is None:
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
            | {"lastUsed": _when(g.last_used)}
            for g in store.grants.all()
        ]
    print_rows(rows, as_json=as_json, if_none="Nobody has signed in to a client.")


@token.command("revoke", cls=Command)
def revoke_token(grant_id: Id, data_dir: DataDir = None) -> None:
    """Revoke a sign-in with all its tokens."""
    with opened_store(data_dir) as store:
        if (grant := store.grants.revoke(grant_id)) is None:
            fail("There is no sign-in with that id. `toolbooth token list` shows the ids.")
        record_admin_action(store, "token revoke", grant.user, credential=grant_id)
    say(f"Revoked a sign-in of {grant.user}.")
