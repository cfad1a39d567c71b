"""Each server's ledger of reviewed definitions, and those definitions by digest. Both are opaque here."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from gateway.store.database import Repository
from gateway.store.tables import definitions, ledgers

_AT_ONCE = 100


class StoredLedger:
    """One server's row, while no other process can change it."""

    def __init__(self, connection: Connection, server: str) -> None:
        self._connection, self._server = connection, server
        self.ledger: bytes | None = connection.scalar(
            select(ledgers.c.ledger).where(ledgers.c.server == server)
        )

    def save(self, ledger: bytes, added: Iterator[tuple[str, bytes]], dropped: Collection[str]) -> None:
        execute, server = self._connection.execute, self._server
        if self.ledger is None:
            execute(insert(ledgers).values(server=server, serial=1, ledger=ledger))
        else:
            this = update(ledgers).where(ledgers.c.server == server)
            execute(this.values(serial=ledgers.c.serial + 1, ledger=ledger))
        while batch := [{"server": server, "digest": k, "definition": v} for k, v in islice(added, _AT_ONCE)]:
            execute(insert(definitions), batch)
        if dropped:
            which = (definitions.c.server == server, definitions.c.digest == bindparam("dropped"))
            execute(delete(definitions).where(*which), [{"dropped": key} for key in dropped])


class Reviews(Repository):
    def serials(self) -> dict[str, int]:
        """For each server, a number that rises whenever its ledger changes."""
        return {
            row.server: row.serial for row in self._database.rows(select(ledgers.c.server, ledgers.c.serial))
        }

    def ledger(self, server: str) -> bytes | None:
        with self._database.read() as connection:
            return StoredLedger(connection, server).ledger

    def definitions(self, server: str, digests: Collection[str]) -> dict[str, bytes]:
        query, wanted = select(definitions).where(definitions.c.server == server), list(digests)
        return {
            row.digest: row.definition
            for start in range(0, len(wanted), _AT_ONCE)
            for row in self._database.rows(
                query.where(definitions.c.digest.in_(wanted[start : start + _AT_ONCE]))
            )
        }

    @contextmanager
    def changing(self, server: str) -> Iterator[StoredLedger]:
        with self._database.write(lock=f"review {server}") as connection:
            yield StoredLedger(connection, server)
