"""What "its own program" is: the command's installation, and the script or project that it runs.

These functions look at the disk, so they block.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from gateway.upstream.sandbox.paths import entries, real, with_links

_PROGRAM_FOLDERS = frozenset({"bin", "sbin", ".bin", "shims"})
# Not "share" or "etc", which in ~/.local and the like hold other programs' data.
_BESIDE_BIN = ("lib", "lib64", "libexec", "ssl", "pyvenv.cfg")
_SCRIPT_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".php", ".jar", ".dll")
_PROJECT_FILES = ("package.json", "pyproject.toml")
_CODE_BY_NAME = frozenset({*_PROJECT_FILES, "tsconfig.json", "uv.lock", "node_modules", ".venv"})


def program_folders(search_path: str) -> list[Path]:
    folders = map(Path, search_path.split(os.pathsep))
    return [folder for folder in folders if folder.is_absolute() and folder.name in _PROGRAM_FOLDERS]


def installation(programs: Path) -> Iterator[Path]:
    """A folder such as `bin`, with the libraries that its programs load."""
    prefix = programs.parent
    if programs.name in (".bin", "shims"):  # node_modules, or the root of pyenv, asdf or mise
        yield prefix
        return
    yield from (programs, *(prefix / name for name in _BESIDE_BIN))
    with suppress(OSError, UnicodeError):
        # A virtual environment needs the Python that it was made from.
        if home := re.search(r"(?m)^home *= *(/.*?) *$", (prefix / "pyvenv.cfg").read_text()):
            for base in {Path(home[1]), real(programs / "python").parent}:
                yield from (base, *(base.parent / name for name in _BESIDE_BIN))


def of_command(executable: Path, is_open: Callable[[Path], bool]) -> Iterator[Path]:
    """The files of a command, and of the interpreter that its first line names."""
    for program in (executable, *_interpreter(executable)):
        for file in with_links([program]):
            if file.parent.name in _PROGRAM_FOLDERS and os.path.isfile(file):  # noqa: PTH113
                yield from installation(file.parent)
        file = real(program)
        is_installed = file.parent.name in _PROGRAM_FOLDERS and "node_modules" not in file.parts
        yield from [file] if is_installed else of_script(file, is_open)


def _interpreter(file: Path) -> list[Path]:
    with suppress(OSError), file.open("rb") as opened:
        if named := re.match(rb"#! *(/[^\s\0]+)", opened.readline(4096)):
            return [Path(os.fsdecode(named[1]))]
    return []


def script_among(args: Sequence[str], cwd: Path) -> Path | None:
    files = (cwd / arg for arg in args if arg.endswith(_SCRIPT_ENDINGS))
    return next(filter(os.path.isfile, files), None)


def imports_from_cwd(executable: Path, args: Sequence[str]) -> bool:
    """Whether this is `python -m`, which looks for every module in its working folder first."""
    options = set(takewhile(lambda arg: arg.startswith("-"), args))
    return executable.name.startswith("python") and "-m" in options and options.isdisjoint(("-I", "-P"))


def of_script(script: Path, is_open: Callable[[Path], bool]) -> Iterator[Path]:
    """The project that the script belongs to. A script outside any gets only the code beside it.

    `is_open` says whether a folder may be granted whole.
    """
    project = next((folder for folder in script.parents if _has(folder, *_PROJECT_FILES)), None)
    yield script
    if project and is_open(project):
        yield from of_folder(project, is_open)
        return
    yield from of_folder(script.parent, lambda _: False)
    if project and project != script.parent:  # the project holds the gateway's files too
        yield from of_folder(project / script.relative_to(project).parts[0], is_open)
        yield from (project / name for name in _CODE_BY_NAME)


def of_folder(folder: Path, is_open: Callable[[Path], bool]) -> Iterator[Path]:
    yield from [folder] if is_open(folder) else filter(_is_code, entries(folder))
    yield from (parent / "node_modules" for parent in (folder, *folder.parents))  # Node looks in all


def _is_code(path: Path) -> bool:
    if path.name in _CODE_BY_NAME:
        return True
    if path.suffix == ".sh":  # the one that starts the gateway often has its secret key
        return False
    # A link is left out, since in a folder such as /tmp anybody can have made it.
    return not os.path.islink(path) and (path.name.endswith(_SCRIPT_ENDINGS) or _has(path, "__init__.py"))  # noqa: PTH114


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.isfile(folder / name) for name in names)  # noqa: PTH113
