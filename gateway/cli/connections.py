"""`toolbooth connect` and `disconnect`."""

import json
import sys
from typing import Annotated
from urllib.parse import quote

import typer

from gateway.cli.options import Json
from gateway.cli.output import fail, say
from gateway.cli.remote import DEFAULT_URL, Key, Url, ask

Server = Annotated[str, typer.Argument(metavar="NAME", help="The server's name in the configuration.")]


def connect(
    name: Server,
    browser: Annotated[bool, typer.Option(help="Open the link, when run in a terminal.")] = True,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Connect a server that needs your account or a personal secret."""
    import webbrowser

    answer = ask("GET", f"/connections/{quote(name, safe='')}", url, key)
    link = str(answer.get("url"))
    if not link.startswith(("https://", "http://")) or not link.isprintable():
        fail("The gateway's answer holds no link. Check --url.")
    if as_json:
        typer.echo(json.dumps(answer))
        return
    already = f"{name} is connected already. " if answer.get("connected") else ""
    say(f"{already}Open this link to connect {'it again' if already else name}:")
    typer.echo(link)
    if browser and sys.stdout.isatty():
        webbrowser.open(link)


def disconnect(name: Server, url: Url = DEFAULT_URL, key: Key = None, as_json: Json = False) -> None:
    """Delete your credentials for a server, and have its provider revoke them."""
    answer = ask("DELETE", f"/connections/{quote(name, safe='')}", url, key)
    if as_json:
        typer.echo(json.dumps(answer))
    elif not answer.get("wasConnected"):
        say(f"{name} was not connected.")
    elif answer.get("revoked"):
        say(f"Disconnected {name}. Its provider has revoked the latest tokens.")
    else:
        say(f"Disconnected {name}. To be sure, also revoke the access in your account there.")
