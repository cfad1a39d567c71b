"""Finds the config files, reads each, and merges them."""

import os
from pathlib import Path

import platformdirs

from gateway.config import dialects, jsonc, presets
from gateway.config.dialects.switches import enablement_files
from gateway.config.envfile import read_env_file
from gateway.config.errors import ConfigError, Problem
from gateway.config.schema import Config, Settings, ToolSearchConfig
from gateway.config.section import Origin, Section
from gateway.config.source import read_source
from gateway.config.validation import validate
from gateway.config.variables import names_in, with_braces


def watched_files(path: Path | None) -> list[Path]:
    """Every file whose change, creation or removal could alter what `load_config(path)` returns."""
    files = [
        each
        for file in candidates(path).values()
        for each in (file, file.with_name(".env"), *enablement_files(file))
    ]
    targets = [Path(os.path.realpath(file)) for file in files if os.path.islink(file)]  # noqa: PTH114
    return list(dict.fromkeys(files + targets))


def load_config(path: Path | None) -> Config:
    """Load the file at `path`, or with None merge the files of all scopes. Raises `ConfigError`."""
    files = list(files_to_read(path).values())
    merged = Settings()
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for file in files:
        if settings := _read(file, errors, warnings):
            merged = _merge(merged, settings)
    if errors:
        raise ConfigError(errors)
    doubts = [*map(str, warnings), *merged.unmatched_patterns()]
    return Config(**dict(merged), files=tuple(files), warnings=tuple(dict.fromkeys(doubts)))


def files_to_read(path: Path | None) -> dict[str, Path]:
    return {scope: file for scope, file in candidates(path).items() if path or os.path.lexists(file)}


def candidates(path: Path | None) -> dict[str, Path]:
    """The possible config files by scope, weakest first. A given `path` is the only one, in scope "file"."""
    if path is None:
        return {
            "user": platformdirs.user_config_path("toolbooth", appauthor=False).absolute() / "config.json",
            "project": Path.cwd() / "toolbooth.json",
            "local": Path.cwd() / "toolbooth.local.json",
        }
    # Links are not followed: the .env that counts is the one beside the path that was given.
    return {"file": Path(os.path.abspath(os.path.expanduser(path)))}  # noqa: PTH100, PTH111


def _read(file: Path, errors: list[Problem], warnings: list[Problem]) -> Settings | None:
    variables: dict[str, str] = {}
    try:
        reading = dialects.read(read_source(file))
        document = reading.document
        warnings += [*reading.notes, *reading.ignored_filters]
        used = _variables_used(document.root)
        try:
            variables, doubts = read_env_file(file.with_name(".env"), used)
            warnings += doubts
        except ConfigError as error:
            if used:  # otherwise it is some other program's file, with that program's rules
                errors += error.problems
        settings, doubts = validate(document, Origin(file.parent, variables))
    except ConfigError as error:
        errors += error.problems
        return None
    warnings += doubts
    return settings.model_copy(update={"tool_search": _with_model_folder(settings.tool_search, file.parent)})


def _variables_used(node: jsonc.Node) -> set[str]:
    if isinstance(node.scalar, str):
        preset = presets.PRESETS.get(node.scalar.strip().lower())
        return names_in(with_braces(node.scalar)) | names_in(str(preset))
    return {name for child in (*node.members.values(), *node.items) for name in _variables_used(child)}


def _with_model_folder(search: ToolSearchConfig, folder: Path) -> ToolSearchConfig:
    """Resolve `model` against `folder`, but only if that folder exists: a hub name looks like a path too."""
    if search.model in (None, "keyword"):
        return search
    model = os.path.normpath(folder / os.path.expanduser(search.model))  # noqa: PTH111
    return search.model_copy(update={"model": model}) if os.path.isdir(model) else search  # noqa: PTH112


def _merge(weak: Settings, strong: Settings) -> Settings:
    """`weak` with every setting that `strong` states. Sections merge key by key, except for two."""
    stated = {name: value for name, value in _stated(strong).items() if value is not None}
    for name, value in stated.items():
        base = getattr(weak, name)
        if isinstance(value, Section) and isinstance(base, Section) and name not in ("auth", "sandbox"):
            stated[name] = base.model_copy(update=_stated(value))
    # A server is replaced whole, so that one file's credentials never go to another file's URL.
    return weak.model_copy(update={**stated, "servers": {**weak.servers, **strong.servers}})


def _stated(section: Section) -> dict[str, object]:
    return {name: getattr(section, name) for name in section.model_fields_set}
