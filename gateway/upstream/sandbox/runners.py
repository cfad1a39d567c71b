"""How to make npx and uvx install a server without running it, and say where it is."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

MARK = "\0toolbooth\0"
"""What a fetch prints before its two answers, which NUL separates: a PATH, and a shell command or nothing."""

NPM_SHELL = r"""#!/bin/sh
# npm's shell during a fetch. It runs install scripts, and prints the server's command instead of running it.
unset npm_config_script_shell
[ "$npm_lifecycle_event" = npx ] || exec /bin/sh "$@"
printf '\000toolbooth\000%s\000%s' "$PATH" "$2"
"""
_PRINT_PATH = "import os; print(end='\\0toolbooth\\0' + os.environ['PATH'] + '\\0')"

# From `uvx --help`. Every other option is a switch.
_UV_OPTIONS_WITH_A_VALUE = re.compile(
    r"-[wcbifPCp]|--(from|with|with-editable|with-requirements|(build-)?constraints?|overrides?|env-file"
    r"|python|python-platform|python-preference|torch-backend|(default-)?index|(extra-)?index-url|find-links"
    r"|(index|fork)-strategy|keyring-provider|upgrade-group|resolution|prerelease|exclude-newer|link-mode"
    r"|config-settings?|cache-dir|color|allow-insecure-host|directory|project|config-file|[a-z-]+-package)"
)


@dataclass(frozen=True)
class Fetch:
    """A run of npx or uvx that only installs."""

    args: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    settings: tuple[Path, ...] = ()
    """The operator's files that say which registry to use."""
    program: str = ""
    """The name of the server's command, where the runner does not print it."""
    server_args: int = 0


@dataclass(frozen=True)
class Installed:
    """How to start a fetched server without its runner."""

    search_path: str
    command: tuple[str, ...]
    server_args: int
    """How many of the entry's arguments, counted from the end, are the server's."""

    def command_line(self, args: Sequence[str]) -> tuple[str, ...]:
        return (*self.command, *args[len(args) - self.server_args :])


def fetch_for(command: str, args: Sequence[str], home: Path, npm_shell: Path) -> Fetch | None:
    """The fetch for this command line, if it is a runner's. `home` is that of the gateway's user."""
    name = PurePath(command).name
    if name == "npx" or (name == "npm" and tuple(args[:1]) in (("exec",), ("x",))):
        npmrc = home / ".npmrc"
        env = {"npm_config_script_shell": str(npm_shell), "npm_config_userconfig": str(npmrc)}
        return Fetch(tuple(args), env | {"npm_config_update_notifier": "false"}, (npmrc, Path("/etc/npmrc")))
    if name == "uvx" or (name == "uv" and tuple(args[:2]) == ("tool", "run")):
        return _uv_fetch(args, 0 if name == "uvx" else 2, home)
    return None


def local_project(command: str, args: Sequence[str], start: Path) -> Path | None:
    """The folder at or above `start` in which npx would find its package installed. Blocks."""
    wanted = next((arg for arg in args if not arg.startswith("-")), "")
    if PurePath(command).name != "npx" or not (name := re.match(r"(@[\w.-]+/)?\w[\w.-]*", wanted)):
        return None
    places = [f"node_modules/{name[0]}/package.json", f"node_modules/.bin/{name[0]}"]
    found = (at for at in (start, *start.parents) for place in places if os.path.isfile(at / place))  # noqa: PTH113
    return next(found, None)


def _uv_fetch(args: Sequence[str], at: int, home: Path) -> Fetch | None:
    while at < len(args) and args[at].startswith("-"):
        at += 2 if _UV_OPTIONS_WITH_A_VALUE.fullmatch(args[at]) else 1
    if at >= len(args):
        return None
    options, target = [arg for arg in args[:at] if arg != "--"], args[at]
    if not any(option.partition("=")[0] == "--from" for option in options):
        options += ["--from", target]
        target = re.split(r"[@\[=<>~! ]", PurePath(target).name)[0].removesuffix(".git")
    # Nothing can be compiled later, when the folder is read-only.
    env = {"UV_COMPILE_BYTECODE": "1", "XDG_CONFIG_DIRS": f"{home / '.config'}:/etc/xdg"}
    settings = (home / ".config" / "uv" / "uv.toml", Path("/etc/xdg/uv"), Path("/etc/uv"))
    return Fetch((*options, "python", "-I", "-c", _PRINT_PATH), env, settings, target, len(args) - at - 1)


def installed_by(fetch: Fetch, output: str) -> Installed | None:
    """Read a fetch's standard output. None if the answers are not in it."""
    _, mark, answers = output.rpartition(MARK)
    search_path, has_both, line = answers.partition("\0")
    if not (mark and has_both):
        return None
    if fetch.program:
        environment = search_path.partition(":")[0]
        return Installed(search_path, (f"{environment}/{fetch.program}",), fetch.server_args)
    try:
        program, *passed = shlex.split(line)
    except ValueError:
        return None
    is_shell_code = any(
        arg.partition("=")[0] in ("-c", "--call") for arg in fetch.args[: -len(passed) or None]
    )
    if not is_shell_code and tuple(passed) == fetch.args[len(fetch.args) - len(passed) :]:
        return Installed(search_path, (program,), len(passed))
    return Installed(search_path, ("/bin/sh", "-c", line), 0)
