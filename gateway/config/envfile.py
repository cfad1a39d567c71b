"""The `.env` beside a config file. Its values feed `${VARIABLES}` and never enter `os.environ`."""

import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from gateway.config.errors import ConfigError, Problem
from gateway.config.jsonc import CURLY_QUOTES
from gateway.config.source import LINE_BREAK, read_source
from gateway.config.values import is_mangled_windows_path


def read_env_file(path: Path, used: Collection[str]) -> tuple[dict[str, str], list[Problem]]:
    """The values of the variables in `used`, and warnings. Other variables may be another program's."""
    # A folder of this name is usually a virtual environment.
    if not path.is_file():
        return {}, []
    variables: dict[str, str] = {}
    lines: dict[str, int] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for binding in parse_stream(io.StringIO(LINE_BREAK.sub("\n", read_source(path).text))):
        name, value, line = binding.key, binding.value, _line(binding)
        if binding.error:
            errors.append(Problem(path, line, "is not NAME=value. Check its quotes, or start it with #."))
        elif name is None or value is None:
            continue
        elif name.startswith("TOOLBOOTH_"):
            why = "has no effect here. Toolbooth reads its own variables from the real environment only."
            warnings.append(Problem(path, line, why, (name,)))
        elif name in used:
            doubts = list(_warnings(value))
            if variables.get(name, value) != value:
                doubts.append(f"is also set on line {lines[name]}, and the later value wins. Remove one.")
            warnings += [Problem(path, line, why, (name,)) for why in doubts]
            variables[name], lines[name] = value, line
    if errors:
        raise ConfigError(errors)
    return variables, warnings


def _line(binding: Binding) -> int:
    """The line on which a binding starts. The parser counts the blank lines before it as part of it."""
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")


def _warnings(value: str) -> Iterator[str]:
    if value.startswith(tuple(CURLY_QUOTES)):
        yield 'has curly quotes, which become part of the value. Replace them with straight quotes (").'
    if is_mangled_windows_path(value):
        yield "is a path in which a backslash became a control character. Put it in single quotes."
    if re.search(r"\$\{\w+", value):
        yield "refers to another variable, but values here are taken as written. Write it out in full."
