"""The search phrases that an entry gets for the npm package that it runs, with or without a preset."""

import re
import tomllib
from collections.abc import Mapping, Sequence

from gateway.config.presets import FOLDER, PRESETS

_BY_PACKAGE: Mapping[str, Mapping[str, list[str]]] = {
    **tomllib.loads((FOLDER / "phrases.toml").read_text("utf-8")),
    "@playwright/mcp": PRESETS["playwright"]["searchPhrases"],
}
_SCOPED_PACKAGE = re.compile(r"@[\w.-]+/[\w.-]+")


def phrases_for(args: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return phrases by tool. The package may have a version, or be part of a path or a shell command."""
    for package in _SCOPED_PACKAGE.findall(" ".join(args)):
        if phrases := _BY_PACKAGE.get(package):
            return {tool: tuple(each) for tool, each in phrases.items()}
    return {}
