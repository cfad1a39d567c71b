"""`toolbooth backup` and `toolbooth restore`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import DataDir, has_database, opened_store, record_admin_action, unmigrated_database
from gateway.cli.output import BAD_USAGE, fail, say, timestamp

if TYPE_CHECKING:
    from gateway.store.database import Database

_PIPE = Path("-")
_KEY_FILE = "secret.key"


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, or - for stdout.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier backup of that name.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Write a snapshot of the database, also while gateways run. The secret key is not in it."""
    from gateway.store import default_data_dir
    from gateway.store.backup import save_backup, writing_backup_file
    from gateway.store.secret_key import VARIABLE

    folder = data_dir or default_data_dir()
    if file == _PIPE and sys.stdout.isatty():
        fail(
            "A backup is binary. Redirect the output, or name a file. In a container, use no TTY.", BAD_USAGE
        )
    if not has_database(folder):
        fail(f"There is no database in {folder}. Give the gateway's --data-dir or TOOLBOOTH_DATABASE_URL.")
    with _unmigrated_database(folder) as database:
        if file == _PIPE:
            rows = save_backup(database, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with writing_backup_file(file, overwrite=overwrite) as output:
                rows = save_backup(database, output)
    say(f"Backed up {rows:,} rows of {database.name}.")
    in_file = VARIABLE not in os.environ and (folder / _KEY_FILE).exists()
    say(
        "The secret key is not in the backup, and upstream grants cannot be restored without it. "
        f"Keep a copy of {folder / _KEY_FILE if in_file else VARIABLE} in another place."
    )


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup, or - for stdin.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace all data that the database holds.")
    ] = False,
    allow_unreadable: Annotated[
        bool,
        typer.Option("--allow-unreadable", help="Go on although the secret key does not open every grant."),
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Load a backup into SQLite or PostgreSQL, all or nothing. Stop the gateways first."""
    from gateway.store import default_data_dir
    from gateway.store.backup import Archive, restore_backup
    from gateway.store.files import using_folder

    folder = data_dir or default_data_dir()
    with _seekable(file) as source, _unmigrated_database(folder) as database:
        archive = Archive(source, "the input" if file == _PIPE else str(file))
        with using_folder(folder):
            if database.serves_a_gateway():
                fail(
                    f"A gateway or another program is using {database.name}, and would go on with the keys "
                    "and tokens in its memory. Stop it, and restore again."
                )
            restored = restore_backup(
                database,
                archive,
                _existing_keys(folder),
                overwrite=overwrite,
                allow_unreadable=allow_unreadable,
            )
    summary = f"{restored.rows:,} rows from {timestamp(archive.header.created)}"
    say(
        f"Restored {summary} into {database.name}. Keys and sign-ins that were revoked since then work again."
    )
    if restored.unreadable:
        say(f"Sealed values that no key here opens: {restored.unreadable}. Their owners must connect again.")
    if restored.mended:
        say(f"Texts whose NUL characters became U+FFFD, as PostgreSQL cannot store them: {restored.mended}.")
    with opened_store(data_dir) as store:
        record_admin_action(store, "restore", detail=summary)


@contextmanager
def _unmigrated_database(folder: Path) -> Iterator["Database"]:
    """Open the database without migrating it, so that a backup or a refused restore changes no schema."""
    from gateway.store import StoreError

    try:
        with unmigrated_database(folder) as database:
            yield database
    except StoreError as error:
        fail(error)


def _existing_keys(folder: Path) -> list[bytes]:
    """Return the secret keys, generating none: a new one would be in the way of the key to be restored."""
    from gateway.store.secret_key import PREVIOUS_VARIABLE, VARIABLE, secret_keys

    is_given = VARIABLE in os.environ or os.environ.get(PREVIOUS_VARIABLE)
    return secret_keys(folder, os.environ) if is_given or os.path.lexists(folder / _KEY_FILE) else []


@contextmanager
def _seekable(file: Path) -> Iterator[IO[bytes]]:
    """Open the backup so that it can be read twice, to check and to load. A pipe is copied to a file."""
    if file == _PIPE and sys.stdin.isatty():
        fail("Redirect a backup into this command, or name a file. In a container, use no TTY.", BAD_USAGE)
    try:
        source = sys.stdin.buffer if file == _PIPE else file.open("rb")
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}. Check the path and your permissions.")
    with source:
        if source.seekable():
            yield source
        else:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(source, copy)
                yield copy
