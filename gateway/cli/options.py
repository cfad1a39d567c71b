"""Options that several commands share, and their access to the store."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from gateway.cli.output import fail

if TYPE_CHECKING:
    from gateway.store import Store
    from gateway.store.database import Database

_DATABASE_FILE = "toolbooth.db"


def expand_home(path: Path) -> Path:
    """Expand a leading ~, which no shell does in a client's file, in --option=~/x, or on Windows."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path.expanduser raises for an unknown user


ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="TOOLBOOTH_CONFIG",
        metavar="FILE",
        callback=lambda path: path and expand_home(path),
        help="Read only this file, not toolbooth.local.json, toolbooth.json and the user's config.json.",
    ),
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="TOOLBOOTH_DATA_DIR",
        metavar="DIR",
        callback=lambda path: path and expand_home(path),
        help="Where the database, key and vectors are kept.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Scope = Annotated[
    Literal["local", "project", "user"] | None,
    typer.Option(
        "--scope",
        "-s",
        help="local is toolbooth.local.json, where servers are added by default; project is toolbooth.json; "
        "user is for all your folders.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", "--force", help="Replace a server of the same name in that scope.")
]


_Ignored = Annotated[Path | None, typer.Option(hidden=True, expose_value=False)]
_common = typer.Typer(add_completion=False)


@_common.command()
def _common_options(config: _Ignored = None, data_dir: _Ignored = None) -> None: ...


_COMMON_PARAMS = typer.main.get_command(_common).params


class Command(TyperCommand):
    """A command that accepts --config and --data-dir even if unused, so that scripts can always pass both."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        declared = {param.name for param in self.params}
        self.params = [*self.params, *(param for param in _COMMON_PARAMS if param.name not in declared)]


def server_names() -> list[str]:
    """Return the server names for shell completion, which must stay silent about any error."""
    from gateway.config import ConfigError, load_config

    try:
        named = os.environ.get("TOOLBOOTH_CONFIG")
        servers = load_config(Path(named) if named else None).servers
    except (ConfigError, OSError):
        return []
    # Only plain names, since a shell may expand what it is given.
    return [name for name in servers if re.fullmatch(r"[\w./-]+", name)]


ServerName = Annotated[
    str, typer.Argument(metavar="NAME", help="The server's name, as in `list`.", autocompletion=server_names)
]


def database_url() -> str:
    return os.environ.get("TOOLBOOTH_DATABASE_URL", "").strip()


def has_database(folder: Path) -> bool:
    return bool(database_url()) or os.path.exists(folder / _DATABASE_FILE)  # noqa: PTH110  # never raises


def unmigrated_database(folder: Path) -> closing["Database"]:
    """Open the database as it is, with no change to its schema."""
    from gateway.store.postgresql import PostgresDatabase
    from gateway.store.sqlite import SqliteDatabase

    url = database_url()
    return closing(PostgresDatabase(url) if url else SqliteDatabase(folder.absolute() / _DATABASE_FILE))


@contextmanager
def opened_store(data_dir: Path | None) -> Iterator["Store"]:
    from gateway.store import StoreError, default_data_dir, open_store

    try:
        with closing(open_store(data_dir or default_data_dir(), database_url())) as store:
            yield store
    except StoreError as error:
        fail(error)


def record_admin_action(
    store: "Store",
    action: str,
    person: str | None = None,
    detail: str | None = None,
    credential: str | None = None,
    server: str | None = None,
) -> None:
    from gateway.access.audit.records import AuditRecord, as_row

    try:
        operator = getpass.getuser()
    except (KeyError, OSError):  # a container's user need not have a name
        operator = "unknown"
    record = AuditRecord(
        "admin",
        action,
        "ok",
        f"({operator})",
        "command line",
        credential,
        server,
        target=person,
        detail=detail,
    )
    store.audit.add([as_row(record)])
