"""`toolbooth add`, `list`, `get` and `remove`."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.options import Command, ConfigFile, Json, Overwrite, Scope, ServerName
from gateway.cli.output import BAD_USAGE, fail, print_json, print_rows, say, show

if TYPE_CHECKING:
    from gateway.cli.scopes import Place
    from gateway.config.entries import Entry

_FURTHER_VALUE = {
    **dict.fromkeys(("-e", "--env"), re.compile(r"[A-Za-z_]\w*=")),
    **dict.fromkeys(("-H", "--header"), re.compile(r"[\w-]+: ")),
}


def _one_value_each(args: list[str], options: Collection[str]) -> Iterator[str]:
    """Give each option one value. `claude mcp add` takes many after -e or -H, none after --client-secret."""
    rest = list(args)
    while rest and rest[0] != "--":
        yield (word := rest.pop(0))
        if word == "--client-secret" and (not rest or rest[0].partition("=")[0] in options):
            yield ""
        elif word in _FURTHER_VALUE and rest:
            yield rest.pop(0)
            while rest and _FURTHER_VALUE[word].match(rest[0]):
                yield from (word, rest.pop(0))
    yield from rest


class AddCommand(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {"--", *(name for param in self.params for name in param.opts if name.startswith("-"))}
        try:
            return super().parse_args(ctx, list(_one_value_each(args, options)))
        except typer.TyperException as error:
            if "--" in args or not hasattr(error, "possibilities") or error.possibilities:
                raise
            fail(f"{error}\nIf it belongs to the server: toolbooth add NAME -- COMMAND ARGS...", BAD_USAGE)


def _presets() -> list[str]:
    from gateway.config.presets import PRESETS

    return list(PRESETS)


def add(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Its tools will be NAME__tool.", show_default=False)
    ] = None,
    target: Annotated[list[str] | None, typer.Argument(metavar="URL | -- COMMAND ARGS")] = None,
    scope: Scope = None,
    transport: Annotated[
        str | None,
        typer.Option("--transport", "-t", metavar="stdio|http|sse|ws", help="Default: found by itself."),
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option("--env", "-e", metavar="K=V", help="A variable for the command.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar='"K: V"', help="A header for the URL.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A ready-made entry, such as github.", autocompletion=_presets),
    ] = None,
    openapi: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The file or URL of a REST API's OpenAPI document.")
    ] = None,
    exempt_from_deferral: Annotated[
        bool, typer.Option("--exempt-from-deferral", help="Always list its tools with their definitions.")
    ] = False,
    description: Annotated[str | None, typer.Option(help="Tells the model what it is for.")] = None,
    client_id: Annotated[str | None, typer.Option(help="Of an OAuth client that you registered.")] = None,
    client_secret: Annotated[
        str | None, typer.Option(help="Its secret; best as '${NAME}'. Without a value, it is asked for.")
    ] = None,
    issuer: Annotated[str | None, typer.Option(metavar="URL", help="Its provider.")] = None,
    callback_port: Annotated[int | None, typer.Option(hidden=True)] = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Add a server, by its URL, its command, a preset or an OpenAPI document."""
    from gateway.cli import new_entry, scopes
    from gateway.cli.hints import hints_for
    from gateway.config.masking import literal_credentials

    place, name = scopes.place_to_write(scope, config), name or preset
    if name is None:
        fail("Use `toolbooth add NAME URL`, `toolbooth add NAME -- COMMAND ARGS...` or --preset.", BAD_USAGE)
    if client_secret and "://" in name:
        fail("--client-secret took the word after it as the secret. Put it after NAME and URL.", BAD_USAGE)
    if client_secret is not None and not (issuer or preset):
        fail("--client-secret needs --issuer URL, the provider that may receive the secret.", BAD_USAGE)
    if client_secret == "":
        given = os.environ.get("MCP_CLIENT_SECRET")
        client_secret = given or typer.prompt("Client secret", hide_input=True, err=True)
    oauth = {"issuer": issuer, "clientId": client_id, "clientSecret": client_secret}
    try:
        keys = {
            "preset": preset,
            "type": transport,
            **new_entry.address_or_command(target or [], "openapi" if openapi else transport),
            **(new_entry.rest_api(openapi, transport, place.file.parent) if openapi else {}),
            "env": new_entry.pairs(env, "=", "-e NAME=value"),
            "headers": new_entry.pairs(header, ":", '--header "Name: value"'),
            "oauth": oauth if any(oauth.values()) else None,
            "description": description,
            "exemptFromDeferral": exempt_from_deferral or None,
        }
        entry = new_entry.validated(name, keys)
    except new_entry.BadFlags as error:
        fail(error, BAD_USAGE)
    outcome = scopes.write(place, {name: entry.keys}, overwrite=overwrite)[name]
    if outcome == "conflict":
        fail(f"{name} is in {place} already. Give --overwrite to replace it, or choose another name.")
    done = {"added": "Added {} to {}", "replaced": "Replaced {} in {}", "unchanged": "{} is already in {}"}
    show(f"{done[outcome].format(name, place)}: {masked_target(entry)}")
    if place.scope == "project" and (places := literal_credentials(entry.keys)):
        say(
            f"Warning: {', '.join(places)} holds a literal secret, and {place.file.name} is for sharing. Put "
            "it in .env, and write '${NAME}' in its place, in single quotes."
        )
    if callback_port is not None:
        say("--callback-port has no effect. Register the redirect URI that `toolbooth serve` prints.")
    for line in (*(f"{name}: {w.about_server()}" for w in entry.warnings), *hints_for([entry], place)):
        say(line)
    say(f"Next: {shlex.join(['toolbooth', 'check', name, *(['--config', str(config)] if config else [])])}")


def masked_target(entry: "Entry") -> str:
    """Return the entry's URL or command line, with secrets masked."""
    from gateway.config.masking import masked

    keys: Mapping[str, Any] = masked(entry.keys)
    if "command" in keys:
        words = [keys["command"], *keys.get("args", ())]
        return " ".join(json.dumps(w, ensure_ascii=False) if " " in w or not w else w for w in words)
    return str(keys.get("url") or keys.get("spec") or (f"preset {keys['preset']}" if keys else ""))


def list_servers(as_json: Json = False, config: ConfigFile = None) -> None:
    """List the configured servers, and the scope that each comes from."""
    from gateway.cli import scopes

    found = scopes.configured(config)
    rows, in_use = [], dict[str, str]()
    for place, entry in found:
        stronger = in_use.setdefault(entry.name, place.scope)
        state = "invalid" if not entry.server else "disabled" if entry.server.disabled else "enabled"
        rows.append(
            {
                "name": entry.name,
                "scope": place.scope,
                "type": entry.server and entry.server.transport,
                "state": state if stronger == place.scope else f"hidden by {stronger}",
                "target": masked_target(entry),
            }
        )
    if_none = "No servers yet. Use `toolbooth add`, or `toolbooth import` with a client's file."
    if_none += " Those from the console are shown by `toolbooth status`."
    print_rows(rows, as_json=as_json, if_none=if_none)
    _fail_if_invalid([entry for _, entry in found])


def get(name: ServerName, scope: Scope = None, as_json: Json = False, config: ConfigFile = None) -> None:
    """Show a server's entry, with its secrets masked."""
    from gateway.config.masking import masked

    (place, entry), *hidden = _entries_named(name, scope, config)
    _fail_if_invalid([entry])
    if as_json:
        print_json({"name": name, "scope": place.scope, "file": str(place.file), **masked(entry.keys)})
        return
    show(f"{name}, from {place}:\n{json.dumps(masked(entry.keys), indent=2, ensure_ascii=False)}")
    for other, _ in hidden:
        show(f"It hides an entry in {other}.")


def remove(name: ServerName, scope: Scope = None, config: ConfigFile = None) -> None:
    """Remove a server from the configuration."""
    from gateway.cli import scopes

    places = [place for place, _ in _entries_named(name, scope, config)]
    if len(places) > 1:
        choices = " or ".join(f"--scope {place.scope}" for place in places)
        fail(f"{name} is in several scopes. Choose one: {choices}.", BAD_USAGE)
    scopes.erase(places[0], name)
    show(f"Removed {name} from {places[0]}.")


def _entries_named(name: str, scope: str | None, config: Path | None) -> list[tuple["Place", "Entry"]]:
    from gateway.cli import scopes
    from gateway.cli.hints import no_such_server

    only = scopes.place_to_write(scope, config) if scope else None
    found = [(place, entry) for place, entry in scopes.configured(config) if only in (None, place)]
    named = [(place, entry) for place, entry in found if entry.name == name]
    hint = no_such_server(name, [entry.name for _, entry in found], only)
    return named or fail(f"{hint} One from the console is changed there, under Servers.")


def _fail_if_invalid(entries: list["Entry"]) -> None:
    from gateway.config import ConfigError

    if errors := [error for entry in entries for error in entry.errors]:
        fail(ConfigError(errors), BAD_USAGE)
