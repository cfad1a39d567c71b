"""Errors and warnings about the configuration."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """An error or a warning. Its message gives the cause and the fix."""

    file: Path
    line: int | None
    message: str
    keys: KeyPath = field(default=(), repr=False)

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else str(self.file)
        return ": ".join(part for part in (place, _show_keys(self.keys), self.message) if part)

    def about_server(self) -> str:
        """The problem without its file and server, for output that has named both already."""
        return ": ".join(part for part in (_show_keys(self.keys[2:]), self.message) if part)


class ConfigError(Exception):
    """The configuration cannot be used. The message lists every problem found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.line or 0)))
        super().__init__(self.problems)

    def __str__(self) -> str:
        count = "a problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        return "\n  ".join([f"The configuration has {count}:", *map(str, self.problems)])


class ExpansionError(Exception):
    """One server's variables are unset, or give it settings that cannot be used."""


def _show_keys(keys: KeyPath) -> str:
    shown = ""
    for depth, key in enumerate(keys):
        if isinstance(key, int):
            shown += f"[{key}]"
            continue
        is_server_name = depth == 1 and keys[0] == "mcpServers"
        # People paste "TOKEN=secret" and "Authorization: Bearer secret" where only the name belongs.
        name = key if is_server_name else re.sub(r"(?s)([=: ]).+", r"\1...", key)
        shown += "." + (name if re.fullmatch(r"[\w$-]+", name) else json.dumps(name, ensure_ascii=False))
    return shown.removeprefix(".")
