"""The folders that `${person:dir}` stands for: `people/PERSON/SERVER` in the data folder.

Nothing else is kept under `people`, so a child process can be given its own folder without the database or
the secret key, and all of a person's files lie in one place. A sandbox's home and temporary folders
lie beside that folder, and the packages that it shares with other people's under `packages/SERVER`.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PrivateFolders:
    """One server's folders, of which each person has their own."""

    data_dir: Path
    server: str

    def of(self, person: str) -> Path:
        return folder_of(self.data_dir, person) / _folder_name(self.server)

    def home_of(self, person: str) -> Path:
        return self.of(person).with_suffix(".home")

    def temporary_of(self, person: str) -> Path:
        return self.of(person).with_suffix(".tmp")

    @property
    def packages(self) -> Path:
        return self.data_dir.absolute() / "packages" / _folder_name(self.server)

    def create(self, person: str, cwd: str | None) -> None:
        """Create the person's folder, and the server's working folder if that lies in it. Blocks."""
        folder = self.of(person)
        for level in (folder.parent.parent, folder.parent, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        if cwd and Path(cwd).is_relative_to(folder):
            Path(cwd).mkdir(parents=True, exist_ok=True)


def folder_of(data_dir: Path, person: str) -> Path:
    """The folder that holds all of a person's files."""
    return data_dir.absolute() / "people" / _folder_name(person)


def _folder_name(name: str) -> str:
    """A name that is valid on every file system. The hash keeps Ann apart from ann where case is ignored.

    People's files are found by these names, so they must not change.
    """
    readable = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:15]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:15]}".lstrip("-")
