"""Virtual environments for the scripts, made from the pinned versions with nothing but Python."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(*command: object, cwd: Path = ROOT) -> None:
    if status := subprocess.run([str(part) for part in command], cwd=cwd, check=False).returncode:
        sys.exit(status)


def unless_done(stamp: Path, inputs: "list[Path]", *commands: "list[object]", cwd: Path = ROOT) -> None:
    """Run the commands, unless they have succeeded before in this place and with these inputs."""
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in inputs)).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Setting up {stamp.parent.relative_to(ROOT)}", file=sys.stderr, flush=True)
        for command in commands:
            run(*command, cwd=cwd)
        stamp.write_text(digest)


def environment(name: str, pins: str, *packages: str, project: "str | None" = ".") -> Path:
    """The programs of `.venv-NAME`. With `packages` the pins only constrain; else all are installed."""
    if sys.version_info < (3, 11):  # noqa: UP036 (this is what tells an older Python)
        sys.exit(f"Toolbooth needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    folder, pinned = ROOT / f".venv-{name}", ROOT / "requirements" / f"{pins}.txt"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    install = [programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    editable = ["--editable", project] if project else []
    unless_done(
        folder / "installed",
        [pinned, ROOT / "pyproject.toml"],
        [sys.executable, "-m", "venv", "--clear", folder],
        [*install, "--constraint" if packages else "--requirement", pinned, *packages, *editable],
    )
    return programs
