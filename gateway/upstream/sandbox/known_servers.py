"""What the presets' servers, and one other, need in a sandbox beyond their program."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import platformdirs

from gateway.config import ExpandedServer, presets
from gateway.upstream.sandbox.paths import real


@dataclass(frozen=True)
class Needs:
    env: Mapping[str, str] = field(default_factory=dict)
    """Defaults, which the entry's own `env` overrides."""
    code: tuple[Path, ...] = ()
    commands: tuple[Path, ...] = ()
    data: tuple[Path, ...] = ()
    """Files to read, which are checked like those in `read`."""
    journal: Path | None = None
    """A database's folder, in which even a reader creates files. Only the operator can grant that."""
    makes_namespaces: bool = False


def needs_of(preset: str | None, server: ExpandedServer, folder: Path) -> Needs:
    """`folder` is the private one of the server's owner."""
    if preset == "playwright":
        return _playwright(server)
    if preset in ("postgres", "sqlite"):
        return _dbhub(server.env.get("DSN", ""))
    if any("server-memory" in word for word in (server.command or "", *server.args)):
        # By default it saves beside its code, which is read-only here.
        return Needs(env={"MEMORY_FILE_PATH": str(folder / "memory.jsonl")})
    return Needs()


def _playwright(server: ExpandedServer) -> Needs:
    # It would look for the browsers that it has installed in the home folder, which is now another.
    usual = str(platformdirs.user_cache_path("ms-playwright"))
    browsers = server.env.get("PLAYWRIGHT_BROWSERS_PATH", usual)
    in_args = presets.option_in(server.args, "--executable-path")
    browser = in_args or server.env.get("PLAYWRIGHT_MCP_EXECUTABLE_PATH", "")
    return Needs(
        env={"PLAYWRIGHT_BROWSERS_PATH": browsers},
        code=(Path(browsers),) if browsers.startswith("/") else (),
        commands=(Path(browser),) if browser.startswith("/") else (),
        makes_namespaces=True,  # for Chromium's own sandbox
    )


def _dbhub(dsn: str) -> Needs:
    needs = Needs(code=(presets.FOLDER,))
    if not (match := re.match(r"sqlite://(/[^?]+)", dsn)) or not os.path.isfile(match[1]):  # noqa: PTH113
        return needs
    file = Path(match[1])
    return replace(needs, data=(file,), journal=real(file).parent if _is_in_wal_mode(file) else None)


def _is_in_wal_mode(file: Path) -> bool:
    # Closing the gateway's own database would drop its locks, and that path is refused anyway.
    with suppress(OSError):
        if real(file).name != "toolbooth.db":
            with file.open("rb") as opened:
                return opened.read(19)[18:] == b"\x02"  # the header's "write version"
    return False
