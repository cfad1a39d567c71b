import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gateway.cli.options import ConfigFile, Json, Overwrite, Scope, expand_home
from gateway.cli.output import BAD_USAGE, FAILED, fail, print_json, print_rows, say, show
from gateway.cli.servers import masked_target

if TYPE_CHECKING:
    from gateway.config.source import Source

_USUAL_FILES = (
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json"),
    *("opencode.json", "opencode.jsonc", ".zed/settings.json", ".continue/mcpServers/*"),
    *("~/.claude.json", "~/.cursor/mcp.json", "~/.gemini/settings.json", "~/.codex/config.toml"),
    *("~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc", "~/.config/zed/settings.json"),
    *("~/AppData/Roaming/Zed/settings.json", "~/.continue/config.yaml", "~/.continue/mcpServers/*"),
)
_WOULD = {"added": "to add", "replaced": "to replace"}


def import_servers(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A client's file, or - for a pasted snippet.")],
    scope: Scope = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result, and write nothing.")] = False,
    overwrite: Overwrite = False,
    name: Annotated[str | None, typer.Option(help="For a snippet of one server without a name.")] = None,
    client: Annotated[
        Literal[
            "claude-code",
            "claude-desktop",
            "cursor",
            "vscode",
            "windsurf",
            "cline",
            "gemini",
            "codex",
            "opencode",
            "zed",
            "continue",
        ]
        | None,
        typer.Option("--from", metavar="CLIENT", help="Whose file it is, such as cline or gemini."),
    ] = None,
    as_json: Json = False,
    config: ConfigFile = None,
) -> None:
    """Take the servers from a client's file, such as Claude's, Cursor's, VS Code's, Codex's or Zed's."""
    from gateway.cli import scopes
    from gateway.cli.hints import hints_for
    from gateway.config import ConfigError
    from gateway.config.importing import read_for_import
    from gateway.config.masking import masked

    place = scopes.place_to_write(scope, config)
    try:
        found = read_for_import(_source(file), client, name)
    except ConfigError as error:
        fail("\n  ".join(["Nothing was imported:", *map(str, error.problems)]), BAD_USAGE)
    good = [entry for entry in found.entries if entry.server]
    outcomes = scopes.write(place, {e.name: e.keys for e in good}, overwrite=overwrite, dry_run=dry_run)
    conflicts = [name for name, outcome in outcomes.items() if outcome == "conflict"]
    taken = [entry for entry in good if entry.name not in conflicts]
    warnings = [
        *(
            f"{e.name} was skipped: line {p.line}: {p.about_server()}"
            for e in found.entries
            for p in e.errors
        ),
        *(f"{name} was skipped: {place} has a different one. --overwrite replaces it." for name in conflicts),
        *(f"{entry.name}: {warning.about_server()}" for entry in taken for warning in entry.warnings),
        *map(str, found.notes),
        *hints_for(taken, place),
    ]
    if as_json:
        # A dry run prints the converted file for further use, so it is not masked.
        servers = {e.name: e.keys for e in good} if dry_run else {e.name: masked(e.keys) for e in taken}
        print_json({"mcpServers": servers, "warnings": warnings})
    else:
        rows = [
            {
                "name": entry.name,
                "result": _result(outcomes.get(entry.name), entry.keys.get("disabled"), dry_run),
                "type": entry.server and entry.server.transport,
                "target": masked_target(entry),
            }
            for entry in found.entries
        ]
        print_rows(rows)
        for warning in warnings:
            say(f"- {warning}")
        if dry_run or not taken:
            show(f"Nothing was written to {place}.")
        else:
            show(f"{len(taken)} of {len(rows)} are now in {place}. Next: toolbooth check")
    if not good or not (taken or dry_run):
        raise typer.Exit(FAILED if good else BAD_USAGE)


def _result(outcome: str | None, disabled: bool | None, dry_run: bool) -> str:
    if outcome is None or outcome == "conflict":
        return "skipped"
    word = _WOULD.get(outcome, outcome) if dry_run else outcome
    return f"{word} (disabled)" if disabled else word


def _usual_files_here() -> Iterator[str]:
    for usual in _USUAL_FILES:
        pattern = expand_home(Path(usual))
        found = sorted(file.name for file in pattern.parent.glob(pattern.name) if file.is_file())
        yield from (usual.removesuffix(pattern.name) + name for name in found)


def _source(file: Path) -> "Source":
    from gateway.config.source import MAX_FILE_BYTES, decode_source, read_source

    if file.as_posix().startswith(("http:/", "https:/")):  # a path has lost the second slash
        fixes = "`toolbooth add NAME URL` for an MCP server, or `toolbooth add NAME --openapi URL` for an API"
        fail(f"import reads files, and this is a URL. Use {fixes}.", BAD_USAGE)
    if str(file) != "-":
        if not expand_home(file).exists():
            nearby = list(_usual_files_here())
            hint = f"These are here: {', '.join(nearby)}" if nearby else "Without one, use `toolbooth add`."
            fail(f"There is no file {file}. {hint}", BAD_USAGE)
        return read_source(expand_home(file))
    stdin = typer.get_binary_stream("stdin")
    if stdin.isatty():
        say(f"Paste the snippet, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Enter and Ctrl-D'}.")
    return decode_source(Path("(standard input)"), stdin.read(MAX_FILE_BYTES + 1))
