"""One server's sandbox as the configuration asks for it, and the gateway's files that it must not reach."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gateway.config import Config, ExpansionError, ServerConfig, watched_files
from gateway.config.built_in import is_built_in
from gateway.config.expansion import expand_paths
from gateway.config.loading import candidates
from gateway.config.sandbox import SandboxConfig
from gateway.store import default_data_dir
from gateway.upstream.folders import PrivateFolders


@dataclass(frozen=True)
class Secrets:
    """The gateway's own files. One that does not exist counts too, since creating it would be obeyed."""

    data_dirs: tuple[Path, ...]
    config_files: tuple[Path, ...]


@dataclass(frozen=True)
class Sandbox:
    setting: SandboxConfig
    folders: PrivateFolders
    secrets: Secrets
    written_by_others: tuple[Path, ...] = field(default=(), compare=False)
    """The `write` paths of all servers. A link in one of them is never followed."""
    around_peoples: tuple[Path, ...] = field(default=(), compare=False)
    """Those of them that hold a folder for each person."""


def sandboxes_of(config: Config, environ: Mapping[str, str], data_dir: Path) -> dict[str, Sandbox]:
    """The sandbox of each server that has one."""
    settings = {name: each for name, entry in config.servers.items() if (each := _setting_of(config, entry))}
    if not settings:
        return {}
    secrets = _secrets_of(config, data_dir)
    found = [each for setting in settings.values() for each in _written(setting, environ)]
    written, peoples = (
        tuple(path for path, _ in found),
        tuple(path for path, is_personal in found if is_personal),
    )
    return {
        name: Sandbox(setting, PrivateFolders(data_dir, name), secrets, written, peoples)
        for name, setting in settings.items()
    }


def _written(setting: SandboxConfig, environ: Mapping[str, str]) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether it differs from person to person. Such a one is cut to their common part."""
    with suppress(ExpansionError):  # that server does not start
        for path in expand_paths(setting, "write", environ):
            common, is_personal, _ = path.partition("${person:")
            if "${person:dir}" not in path:
                yield (Path(common.rpartition("/")[0] or "/"), True) if is_personal else (Path(path), False)


def _secrets_of(config: Config, data_dir: Path) -> Secrets:
    scopes = candidates(None)
    # A gateway that was given no file watches all scopes.
    is_scoped = {*config.files} <= {*scopes.values()}
    files = [*config.files, *(scopes.values() if is_scoped else [scopes["user"]])]
    watched = dict.fromkeys(each for file in files for each in watched_files(file))
    return Secrets((data_dir.absolute(), default_data_dir()), tuple(watched))


def _setting_of(config: Config, entry: ServerConfig) -> SandboxConfig | None:
    """The sandbox that holds for this entry. An entry's own value replaces the top-level one whole."""
    if entry.command is None or is_built_in(entry):
        return None
    return (config.sandbox if entry.sandbox is None else entry.sandbox) or None


def warnings_about(config: Config) -> list[str]:
    """For a team, name the launched servers that have no sandbox although nobody has decided so."""
    if not config.auth.enabled or config.sandbox is not None:
        return []
    names = [
        name
        for name, entry in config.servers.items()
        if entry.command and entry.sandbox is None and not entry.disabled and not is_built_in(entry)
    ]
    text = (
        f"Without a sandbox, {', '.join(names)} can read the secret key, the database and everybody's files. "
        'Set "sandbox": true at the top level, or "sandbox": false in an entry that you trust with those.'
    )
    return [text] if names else []
