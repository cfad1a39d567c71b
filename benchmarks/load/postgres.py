"""A throwaway PostgreSQL on loopback, and a relay that can interfere with one of its transactions."""

import asyncio
import os
import secrets
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psycopg
from yarl import URL

from benchmarks.load.programs import Bench, Program

_OUTSIDE_A_TRANSACTION = b"Z\0\0\0\5I"  # the protocol's ReadyForQuery, with the status "idle"


def start_postgres(bench: Bench) -> str:
    """Returns the URL of an empty database."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise RuntimeError("This needs PostgreSQL: put initdb and pg_ctl on PATH.")
    place, password = Program(bench), secrets.token_hex(12)
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def run(program: str, *arguments: str) -> None:
        command = [str(Path(found).resolve().with_name(program)), "-D", "data", *arguments]
        subprocess.run(command, cwd=place.folder, user=user, stdout=subprocess.DEVNULL, check=True)

    (place.folder / "password").write_text(password)
    if user:
        shutil.chown(place.folder, user)
    run("initdb", "-U", "load", "--pwfile=password", "-A", "scram-sha-256", "-EUTF8", "--no-locale", "-N")
    run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {place.port} -k ''")
    bench.stack.callback(run, "pg_ctl", "stop", "-w", "-m", "immediate")
    return f"postgresql://load:{password}@127.0.0.1:{place.port}/postgres"


def count(database_url: str, sql: str, *values: Any) -> int:
    with psycopg.connect(database_url) as connection:
        return int(connection.execute(sql, values).fetchall()[0][0])


class Relay:
    """Passes bytes between gateways and PostgreSQL, and springs a trap on one statement."""

    def __init__(self, database_url: str) -> None:
        self._database = URL(database_url)
        self._words: Sequence[bytes] = ()
        self._on_statement: Callable[[], None] | None = None
        self.sprung = asyncio.Event()

    async def start(self, bench: Bench) -> Self:
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        bench.stack.callback(server.close)
        self.url = str(self._database.with_port(server.sockets[0].getsockname()[1]))
        return self

    def when_sent(self, words: Sequence[bytes], act: Callable[[], None]) -> None:
        """Call `act` just before the next statement with all these words reaches the database."""
        self._words, self._on_statement = words, act

    def lose_commit_of(self, words: Sequence[bytes]) -> None:
        """Let the next statement with all these words commit, and hang up in place of the reply."""
        self._words, self._on_statement = words, None

    async def _relay(self, from_gateway: asyncio.StreamReader, to_gateway: asyncio.StreamWriter) -> None:
        from_database, to_database = await asyncio.open_connection(self._database.host, self._database.port)
        is_doomed = False

        async def pass_statements() -> None:
            nonlocal is_doomed
            while data := await from_gateway.read(1 << 20):
                if self._words and all(word in data for word in self._words):
                    self._words, is_doomed = (), self._on_statement is None
                    if self._on_statement:
                        self._on_statement()
                        self.sprung.set()
                to_database.write(data)

        async def pass_replies() -> None:
            while data := await from_database.read(1 << 20):
                if is_doomed and data.endswith(_OUTSIDE_A_TRANSACTION):
                    self.sprung.set()
                    return
                to_gateway.write(data)

        async def until_closed(direction: Callable[[], Any]) -> None:
            with suppress(ConnectionError, RuntimeError):  # uvloop's error for a closed transport
                await direction()
            to_gateway.close()
            to_database.close()

        await asyncio.gather(until_closed(pass_statements), until_closed(pass_replies))
