"""Makes the launcher's plans for one server: one for each owner's child, and one for the fetch."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mcp.client.stdio import get_default_environment

from adapters.protocol.errors import UpstreamError
from adapters.transports.stdio import find_executable
from gateway.config import ExpandedServer, ExpansionError, ServerConfig, expand_server
from gateway.config.expansion import expand_paths, with_paths_from_here
from gateway.config.variables import PERSON_DIR, PERSON_NAME, mentions_personal, person_variables_in
from gateway.upstream.sandbox import kernel, runners
from gateway.upstream.sandbox.grants import Grant, Wishes, grants_for, refusal
from gateway.upstream.sandbox.known_servers import Needs, needs_of
from gateway.upstream.sandbox.launching import Plan
from gateway.upstream.sandbox.packages import PackageFolder
from gateway.upstream.sandbox.paths import first_around, real
from gateway.upstream.sandbox.settings import Sandbox
from gateway.upstream.sandbox.temporary import remove_abandoned


@dataclass(frozen=True)
class Planner:
    """Its methods block, and raise `UpstreamError` if the server cannot be run as configured."""

    sandbox: Sandbox
    common: ExpandedServer
    """The server's settings, with each person's variables left as they are written."""
    preset: str | None
    environ: Mapping[str, str]

    @classmethod
    def of(cls, sandbox: Sandbox, entry: ServerConfig, environ: Mapping[str, str]) -> Self:
        setting = sandbox.setting
        if entry.isolation == "shared" and PERSON_NAME in person_variables_in(
            (*setting.read, *setting.write)
        ):
            raise refusal('its sandbox has ${person:name}, so it needs "isolation": "user"')
        return cls(sandbox, expand_server(entry, environ), entry.preset, environ)

    @property
    def packages(self) -> PackageFolder:
        return PackageFolder(self.sandbox.folders.packages)

    @property
    def fetch(self) -> runners.Fetch | None:
        server, home = _anchored(self.common), Path(os.path.expanduser("~"))  # noqa: PTH111
        return runners.fetch_for(server.command or "", server.args, home, self.packages.npm_shell)

    @property
    def _project(self) -> Path | None:
        """Where npx finds the package from the gateway's folder. The registry's may be another one."""
        server = self.common
        found = None if server.cwd else runners.local_project(server.command or "", server.args, Path.cwd())
        return (
            None
            if not found or first_around(real(found), map(real, self.sandbox.written_by_others))
            else found
        )

    def check(self, owner: str) -> None:
        """Raise what a start would, without creating or starting anything."""
        _abi()
        grants_for(self.sandbox, self._wishes(self.common, self.sandbox.folders.of(owner), owner=None))

    def for_fetch(self) -> Plan:
        abi, fetch, packages = _abi(), self.fetch, self.packages
        assert fetch
        wishes = self._wishes(self.common, packages.home, owner=None)
        # A runner obeys the .npmrc and node_modules in its working folder, so no child may write there.
        written, cwd = (
            map(real, (*wishes.write, *self.sandbox.written_by_others)),
            self._project or wishes.cwd,
        )
        cwd = packages.home if first_around(real(cwd), written) else cwd
        own = {name: value for name, value in wishes.env.items() if not _is_personal(value)}
        theirs = {name.lower() for name in own}
        env = {name: value for name, value in fetch.env.items() if name.lower() not in theirs}
        env |= own | {"HOME": str(packages.home)}
        needs = Needs(code=fetch.settings)
        wishes = replace(wishes, cwd=cwd, own=(packages.home,), write=(), needs=needs)
        grants: list[Grant] = [*grants_for(self.sandbox, wishes), (real(packages.path), "read")]
        packages.create()
        remove_abandoned(packages.temporary)
        return Plan((str(wishes.executable), *fetch.args), env, cwd, grants, True, abi, packages.temporary)

    def for_child(self, owner: str, server: ExpandedServer, installed: runners.Installed | None) -> Plan:
        """`server` has the owner's values filled in."""
        abi, folders = _abi(), self.sandbox.folders
        home = folders.home_of(owner)
        try:
            folders.create(owner, None)  # the launcher makes a cwd, where a planted link can do no harm
            home.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise UpstreamError(f"its folder {error.filename} cannot be created: {error.strerror}") from None
        remove_abandoned(folders.temporary_of(owner))
        wishes = self._wishes(server, folders.of(owner), owner)
        wishes = replace(wishes, own=(*wishes.own, home))
        grants = grants_for(self.sandbox, wishes)
        command = (str(wishes.executable), *wishes.args)
        env = wishes.env | {"HOME": server.env.get("HOME", str(home))}
        if installed:
            # What a fetch has printed may come from an install script. It decides what runs, but no grant.
            name, *args = installed.command_line(wishes.args)
            if not (executable := shutil.which(name, path=installed.search_path)):
                text = f"its package has no command {Path(name).name}. Name the one that it has"
                raise UpstreamError(text, "fetch_failed")
            command, env["PATH"] = (executable, *args), installed.search_path
            grants.append((real(self.packages.path), "read"))
        network = self.sandbox.setting.network
        return Plan(command, env, wishes.cwd, grants, network, abi, folders.temporary_of(owner))

    def _wishes(self, server: ExpandedServer, folder: Path, owner: str | None) -> Wishes:
        """Without an `owner`, the paths that differ from person to person are left out."""
        server = _anchored(server)
        needs = needs_of(self.preset, server, folder)
        if project := self._project:
            needs = replace(needs, code=(*needs.code, project / "node_modules"))
        env = {**get_default_environment(), **needs.env, **server.env}
        cwd = folder if not server.cwd or (not owner and _is_personal(server.cwd)) else Path(server.cwd)
        executable = Path(find_executable(server.command or "", cwd, env.get("PATH"))).absolute()
        if owner and PERSON_NAME in person_variables_in([self.common.cwd or ""]):
            _check_as_folder_name(owner)
        read, write = (self._paths(key, folder, owner) for key in ("read", "write"))
        return Wishes(executable, server.args, cwd.absolute(), env, (folder,), read, write, needs)

    def _paths(self, key: str, folder: Path, owner: str | None) -> tuple[Path, ...]:
        setting = self.sandbox.setting
        try:
            written = expand_paths(setting, key, self.environ)
            paths = [Path(text) for text in written if not _is_personal(text)]
            if owner is None or len(paths) == len(written):
                return tuple(paths)
            _check_as_folder_name(owner)
            filled = expand_paths(setting, key, self.environ, {PERSON_NAME: owner, PERSON_DIR: str(folder)})
        except ExpansionError as error:
            raise refusal(str(error)) from None
        for path in (Path(own) for own, text in zip(filled, written, strict=True) if own != text):
            if key == "write" and not path.is_relative_to(folder):
                with suppress(OSError):  # it is then reported as missing
                    path.mkdir(exist_ok=True)
            if key == "write" or os.path.lexists(path):
                paths.append(path)
        return tuple(paths)


def _abi() -> int:
    found = kernel.this_kernel()
    if found.obstacle:
        fix = 'To run it unconfined, set "sandbox": false in its entry'
        raise refusal(f"it asks for a sandbox, and there is none here, because {found.obstacle}. {fix}")
    return found.abi


def _anchored(server: ExpandedServer) -> ExpandedServer:
    """Without a `cwd` the server leaves the gateway's folder, at which its relative paths start."""
    return server if server.cwd else with_paths_from_here(server)


def _is_personal(text: str) -> bool:
    return mentions_personal(text) or bool(person_variables_in([text]))


def _check_as_folder_name(person: str) -> None:
    if "/" in person or not person.strip("."):
        raise refusal("this person's name cannot be a folder's. Use ${person:dir} in place of ${person:name}")
