import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from gateway.cli.options import ConfigFile, DataDir, Json
from gateway.cli.output import BAD_USAGE, fail, print_json, print_rows, say, show
from gateway.cli.remote import DEFAULT_URL, base_and_headers
from gateway.console.client_setup import NAME, instructions

_IDS = [client.id for client in instructions(DEFAULT_URL, sign_in=False)]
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
    """Print the command or snippet that connects a client to the gateway."""
    from gateway.cli import scopes
    from gateway.config.values import is_loopback

    settings = scopes.load(config)
    base, _ = base_and_headers(url or settings.public_url or DEFAULT_URL, None)
    sign_in = settings.auth.enabled or not is_loopback(urlsplit(base).hostname)
    clients = {each.id: each for each in instructions(base, sign_in, _launch(config, data_dir))}
    if client is None:
        rows = [{"client": each.id, "title": each.title, "route": each.route} for each in clients.values()]
        print_rows(rows, as_json=as_json)
        say("`toolbooth setup CLIENT` prints what to run or paste.")
        return
    wanted = "-".join(client.lower().replace("_", " ").split())
    if (chosen := clients.get(_ALIASES.get(wanted, wanted))) is None:
        fail(f"Choose one of {', '.join(clients)}. Any other client takes the URL {base}/mcp.", BAD_USAGE)
    if as_json:
        print_json(asdict(chosen))
        return
    say(f"{chosen.title} uses the route {chosen.route}. {chosen.why}\n{chosen.where}:\n")
    show(chosen.snippet)
    if chosen.then:
        say(f"\n{chosen.then}")


def _launch(config: Path | None, data_dir: Path | None) -> list[str]:
    """Return the `serve --stdio` command in absolute paths: a desktop client lacks our PATH and folder."""
    started_as = Path(sys.argv[0])
    program = str(started_as.absolute()) if started_as.stem == NAME else shutil.which(NAME) or NAME
    words = [program, "serve", "--stdio", "--directory", str(Path.cwd())]
    for option, path in (("--config", config), ("--data-dir", data_dir)):
        words += [option, str(path.absolute())] if path else []
    return words
