from dataclasses import asdict
from typing import Annotated
from urllib.parse import urlsplit

import typer

from gateway.cli.options import ConfigFile, DataDir, Json
from gateway.cli.output import BAD_USAGE, fail, print_json, print_rows, say, show
from gateway.cli.remote import DEFAULT_URL, base_and_headers
from gateway.console.client_setup import CLIENTS, ClientSetup, Target, launch_command, setups_for

_IDS = list(CLIENTS)
_ALIASES = {"vs-code": "vscode", "gemini-cli": "gemini", "claude": "claude-code"}


def setup(
    client: Annotated[
        str | None, typer.Argument(metavar="CLIENT", help=", ".join(_IDS), autocompletion=lambda: _IDS)
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", envvar="TOOLBOOTH_URL", metavar="URL", help=f"Default: publicUrl, or {DEFAULT_URL}."
        ),
    ] = None,
    as_json: Json = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Print what connects a client to the gateway, and approves its read-only tools."""
    from gateway.cli import scopes
    from gateway.config.values import is_loopback

    settings = scopes.load(config)
    base, _ = base_and_headers(url or settings.public_url or DEFAULT_URL, None)
    sign_in = settings.auth.enabled or not is_loopback(urlsplit(base).hostname)
    clients = setups_for(Target(base, sign_in, launch_command(config, data_dir)))
    if client is None:
        rows = [{"client": name, "title": each.title, "route": each.route} for name, each in clients.items()]
        print_rows(rows, as_json=as_json)
        say("`toolbooth setup CLIENT` prints what to run or paste.")
        return
    wanted = "-".join(client.lower().replace("_", " ").split())
    wanted = _ALIASES.get(wanted, wanted)
    if (chosen := clients.get(wanted)) is None:
        fail(f"Choose one of {', '.join(clients)}. Any other client takes the URL {base}/mcp.", BAD_USAGE)
    if as_json:
        print_json({"id": wanted, **asdict(chosen.steps[0]), **asdict(chosen)})
    else:
        _print(chosen)


def _print(client: ClientSetup) -> None:
    """Only the first snippet goes to stdout, so that it can be piped to a shell or a file."""
    first, *others = client.steps
    say(f"{client.title} uses the route {client.route}. {client.why}\n{first.where}:\n")
    show(first.snippet)
    for step in others:
        say(f"\n{step.where}:\n\n{step.snippet}")
    say(f"\n{client.approvals}\n{client.then}".rstrip())
