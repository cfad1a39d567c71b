"""The entry point, which registers every command, and the commands `serve`, `demo` and `schema`."""

import atexit
import gc
import io
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway import __version__
from gateway.cli import keys, people, query, servers
from gateway.cli.audit import audit
from gateway.cli.backup import backup, restore
from gateway.cli.check import check
from gateway.cli.connections import connect, disconnect
from gateway.cli.evaluate import evaluate
from gateway.cli.explain import explain
from gateway.cli.importing import import_servers
from gateway.cli.learning import learning
from gateway.cli.options import Command, ConfigFile, DataDir
from gateway.cli.output import FAILED, print_json, say
from gateway.cli.remote import DEFAULT_PORT
from gateway.cli.review import review
from gateway.cli.secret import secret
from gateway.cli.setup import setup

app = typer.Typer(
    help="One MCP connector in front of many servers: tool names up front, definitions by search.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,  # pretty tracebacks print local variables, including secrets
)

_RUN, _CONFIGURE, _USE, _TEAM = "Run", "Configure", "Use a running gateway", "Look after a team"


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"toolbooth {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(rich_help_panel=_RUN)
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {DEFAULT_PORT}, or with --stdio 0: any free port."),
    ] = None,
    stdio: Annotated[
        bool, typer.Option("--stdio", help="Serve the client that launched this, on its input and output.")
    ] = False,
    directory: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, metavar="DIR", help="Run in this folder.")
    ] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log every call, without its arguments.")
    ] = False,
    log_format: Annotated[Literal["text", "json"], typer.Option(envvar="TOOLBOOTH_LOG_FORMAT")] = "text",
) -> None:
    """Run the gateway."""
    from gateway.cli import process
    from gateway.cli.serve import run_server
    from gateway.cli.stdio import run_stdio

    if directory:
        os.chdir(directory)
    json_logs = log_format == "json"
    tell = logging.getLogger(__name__).info if json_logs else say if stdio else typer.echo
    if stdio:
        command = run_stdio(config, data_dir, host, port or 0, tell)
    else:
        command = run_server(config, data_dir, host, DEFAULT_PORT if port is None else port, tell)
    process.run(command, verbose=verbose, json_logs=json_logs)


@app.command(rich_help_panel=_RUN)
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit instead of serving on.")] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {DEFAULT_PORT}, or any free one with --once."),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Run the gateway on public servers, and show a search, a call and the tokens saved."""
    from gateway.cli import process
    from gateway.cli.demo.command import run_demo

    default_port = 0 if once else DEFAULT_PORT
    process.run(run_demo(data_dir, default_port if port is None else port, once=once), quiet=True)


def schema() -> None:
    """Print the configuration's JSON Schema, for completion in an editor."""
    from gateway.config.json_schema import json_schema

    print_json(json_schema())


app.command("import", cls=Command, rich_help_panel=_CONFIGURE)(import_servers)
app.command(cls=servers.AddCommand, rich_help_panel=_CONFIGURE)(servers.add)
app.command("list", cls=Command, rich_help_panel=_CONFIGURE)(servers.list_servers)
for command in (servers.get, servers.remove, check, setup):
    app.command(cls=Command, rich_help_panel=_CONFIGURE)(command)
app.command(rich_help_panel=_CONFIGURE)(schema)
for use in (query.status, query.search, query.call, connect, disconnect):
    app.command(cls=Command, rich_help_panel=_USE)(use)
app.command("eval", rich_help_panel=_TEAM)(evaluate)
for chore in (explain, review, audit, backup, restore):
    app.command(cls=Command, rich_help_panel=_TEAM)(chore)
for group in (people.user, keys.key, keys.token, secret, learning):
    app.add_typer(group, rich_help_panel=_TEAM)


def main() -> None:
    # Imports make many objects and little garbage, and at exit the system takes all memory back.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe's code page lacks most characters
            stream.reconfigure(errors="backslashreplace")
    try:
        # Typer would expand ~, variables and * in arguments on Windows, where they may be meant for a server.
        app(prog_name="toolbooth", windows_expand_args=False)
    except OSError as error:
        say(f"{error.filename or 'A file or folder'}: {error.strerror}. Check the path and your permissions.")
        sys.exit(FAILED)
