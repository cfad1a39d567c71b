"""Decides which paths a child may use.

A path that the operator has named is refused if it would expose the gateway's secrets. From one that we add
ourselves, such as the system or the program, the secrets are carved out.
"""

import os
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Literal

from adapters.protocol.errors import UpstreamError
from gateway.upstream.sandbox import program, system
from gateway.upstream.sandbox.known_servers import Needs
from gateway.upstream.sandbox.paths import (
    carved,
    first_around,
    first_inside,
    follow,
    real,
    with_links,
)
from gateway.upstream.sandbox.settings import Sandbox

Access = Literal["list", "read", "update", "write"]
"""`update` changes files that exist. `write` also creates, moves and deletes them."""
Grant = tuple[Path, Access]

_GATEWAY_CODE = (
    *(Path(__file__).parents[3] / package for package in ("gateway", "adapters", "index")),
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "scripts")),
    Path(sys.executable),
)


@dataclass(frozen=True)
class Wishes:
    """What one child is to use. All paths are absolute."""

    executable: Path
    args: tuple[str, ...]
    cwd: Path
    env: dict[str, str]
    own: tuple[Path, ...]
    """Its private folders."""
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    needs: Needs = Needs()  # noqa: RUF009  # frozen


def refusal(text: str) -> UpstreamError:
    return UpstreamError(text, "sandbox_refused")


def grants_for(sandbox: Sandbox, wishes: Wishes) -> list[Grant]:
    """Return real paths, each with its access, or raise `UpstreamError`. Blocks, and changes nothing."""
    guard = _Guard(sandbox, wishes)
    cwd = guard.working_folder()
    read = guard.named("read", (*wishes.read, *wishes.needs.data))
    write = guard.named("write", wishes.write)
    for path in write:
        _check_writable(path)
    if (journal := wishes.needs.journal) and not first_around(journal, (*write, *map(real, wishes.own))):
        raise refusal(f"its SQLite database is in WAL mode, so it needs {journal} in its sandbox.write")

    script = program.script_among(wishes.args, wishes.cwd)
    scripts = [script] if script and not guard.is_own(script) else []
    commands = [each for each in (wishes.executable, *wishes.needs.commands) if not guard.is_own(each)]
    on_path = program.program_folders(wishes.env.get("PATH", ""))
    imported = [cwd] if cwd and program.imports_from_cwd(wishes.executable, wishes.args) else []
    guard.check_unchangeable([*commands, *scripts, *on_path, *imported])
    scripts = [real(each) for each in scripts]
    shared = [*system.readable(wishes.env), *(p for each in on_path for p in program.installation(each))]
    code = [
        *wishes.needs.code,
        *(path for each in commands for path in program.of_command(each, guard.is_open)),
        *(path for each in scripts for path in program.of_script(each, guard.is_open)),
        *(program.of_folder(cwd, guard.is_open) if cwd else ()),
    ]
    # Python finds the modules beside a script by listing their folder.
    listed = [folder for folder in (cwd, *(each.parent for each in scripts)) if folder]

    grants: list[Grant] = [
        *((path, "read") for path in guard.without_secrets(shared, with_their_folders=True)),
        *((path, "read") for path in (*guard.without_secrets(code), *read)),
        *((path, "list") for path in listed if guard.may_list(path)),
        *((real(path), "update") for path in system.DEVICES),
        *((path, "write") for path in (*write, *map(real, wishes.own))),
    ]
    # A user namespace is set up through /proc. Its owner, root, could change the kernel's settings there.
    if wishes.needs.makes_namespaces and Path("/proc/sys").stat().st_uid != os.geteuid():
        grants.append((Path("/proc"), "update"))
    return list(dict.fromkeys(grants))


def _check_writable(path: Path) -> None:
    lead, ours = f"its sandbox.write has {path}, where it could change", with_links(_GATEWAY_CODE)
    if first_inside(path, ours) or first_around(path, ours):
        raise refusal(f"{lead} the gateway's code. Name a folder that holds only data")
    if first_around(path, [Path("/proc"), Path("/sys")]):
        raise refusal(f"{lead} the kernel's settings. Remove it")


class _Guard:
    """Holds paths against the gateway's secrets, and against what sandboxed servers can change."""

    def __init__(self, sandbox: Sandbox, wishes: Wishes) -> None:
        self._cwd, self._own = wishes.cwd, [Path(os.path.normpath(folder)) for folder in wishes.own]
        self._data = with_links(sandbox.secrets.data_dirs)
        # A folder called .env is a virtual environment.
        self._config = with_links(filterfalse(os.path.isdir, sandbox.secrets.config_files))
        self._secrets = self._data | self._config
        written = map(real, (*wishes.write, *sandbox.written_by_others))
        # A server that asks for a folder with secrets never starts.
        self._writable = {path for path in written if not first_inside(path, self._secrets)}
        self._peoples = set(map(real, sandbox.around_peoples))
        self._crowded = {real(os.path.expanduser("~")), real(tempfile.gettempdir())}  # noqa: PTH111

    def is_own(self, path: Path) -> bool:
        """A path in a private folder needs no grant, and must get none: it may be the child's own link."""
        return first_around(Path(os.path.normpath(path)), self._own) is not None

    def is_open(self, folder: Path) -> bool:
        """Whether a program's folder can be taken to hold nothing but that program."""
        return not first_inside(real(folder), self._secrets | self._crowded)

    def may_list(self, folder: Path) -> bool:
        """Listing reaches all the way down, so it must not show the names of people's files."""
        data = [real(path) for path in self._data]
        return not first_inside(folder, [*data, *self._peoples]) and not first_around(folder, data)

    def working_folder(self) -> Path | None:
        """The real `cwd`, unless it is a private folder."""
        if self.is_own(cwd := self._cwd):
            return None
        if not os.path.isdir(found := self._reached("its cwd is", cwd)):  # noqa: PTH112  # never raises
            raise UpstreamError(f"its cwd, {cwd}, is not a folder", "bad_cwd")
        return found

    def named(self, key: str, paths: Iterable[Path]) -> list[Path]:
        """The real paths for the operator's list `key`."""
        lead, reached = f"its sandbox.{key} has", []
        for path in filterfalse(self.is_own, paths):
            reached.append(found := self._reached(lead, path))
            existing = filter(os.path.lexists, self._secrets)
            if secret := first_inside(found, existing) or first_inside(found, self._secrets):
                what = "data folder" if secret in self._data else "configuration"
                raise refusal(
                    f"{lead} {path}, which would expose the gateway's {what} ({secret}). "
                    "Name only the folders or files that the server needs"
                )
            if not os.path.exists(found):  # noqa: PTH110  # never raises
                raise refusal(f"{lead} {path}, which does not exist. Create it, or remove it from the list")
        return reached

    def _reached(self, lead: str, path: Path) -> Path:
        found, links = follow(path)
        if first_around(found, self._data):
            raise refusal(f"{lead} {path}, which is in the gateway's data folder. Use ${{person:dir}}")
        if link := self._planted(links):
            raise refusal(
                f"{lead} {path}, which goes through {link}, a link that a sandboxed server can change. "
                "Name the real path"
            )
        return found

    def _planted(self, links: list[Path]) -> Path | None:
        """The first of the links that a sandboxed server can have made."""
        folders = self._writable | {folder / "people" for folder in self._data}
        return next((link for link in links if first_around(link.parent, folders)), None)

    def check_unchangeable(self, programs: Iterable[Path]) -> None:
        """Refuse a program that one child could replace for all others."""
        for path in sorted(with_links(filterfalse(self.is_own, programs))):
            if folder := first_around(path, self._writable):
                raise refusal(
                    f"it runs {path}, which a server could replace, because a sandbox.write has {folder}. "
                    "Move the program, or name a folder there that holds only data"
                )

    def without_secrets(self, paths: Iterable[Path], *, with_their_folders: bool = False) -> Iterator[Path]:
        """`with_their_folders` also hides what lies beside a config file, such as older copies of it."""
        existing = filter(os.path.exists, filterfalse(self.is_own, dict.fromkeys(paths)))
        for root, links in map(follow, existing):
            if not self._planted(links):
                folders = {file.parent for file in self._config if root in file.parent.parents}
                hidden = self._secrets | {folder for folder in self._peoples if folder.is_relative_to(root)}
                yield from carved(root, hidden | folders if with_their_folders else hidden)
