"""A disk cache of vectors, by model and passage. Any failure here costs only the time to embed again."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from index.documents import Passage
from index.embedders import Vector, decode_vector, encode_vector

logger = logging.getLogger(__name__)

CAPACITY = 50_000
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# Unsynchronised writes are safe enough for a file that is checked when read and can be rebuilt.
_SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used REAL NOT NULL, vector BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS vectors_by_use ON vectors (used);
"""


class VectorCache:
    """One SQLite file for all models and processes. Past `capacity`, the least recently used vectors go."""

    def __init__(self, folder: Path, model: str, dimensions: int, capacity: int = CAPACITY) -> None:
        self._path = folder / "vectors.sqlite"
        self._model = model
        self._dimensions = dimensions
        self._capacity = capacity
        self._warned = False

    def get(self, passages: Iterable[Passage]) -> dict[Passage, Vector]:
        found = {}
        with self._transaction() as database:
            for passage in passages:
                row = database.execute("SELECT vector FROM vectors WHERE key = ?", [self._key(passage)])
                if (vector := self._decode(row.fetchone())) is not None:
                    found[passage] = vector
            now = time.time()
            database.executemany(
                "UPDATE vectors SET used = ? WHERE key = ?", [(now, self._key(passage)) for passage in found]
            )
        return found

    def put(self, vectors: Mapping[Passage, Vector]) -> None:
        now = time.time()
        rows = [(self._key(passage), now, encode_vector(vector)) for passage, vector in vectors.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid IN"
                " (SELECT rowid FROM vectors ORDER BY used DESC LIMIT -1 OFFSET ?)",
                [self._capacity],
            )

    def _key(self, passage: Passage) -> bytes:
        return hashlib.sha256(f"{self._model}\0{passage!r}".encode()).digest()

    def _decode(self, row: tuple[object] | None) -> Vector | None:
        if row is None or not isinstance(row[0], bytes) or len(row[0]) != 4 * self._dimensions:
            return None
        return decode_vector(row[0])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._connect()) as database, database:
                yield database
        except sqlite3.Error as error:
            self._recover(error)

    def _connect(self) -> sqlite3.Connection:
        database = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(self._path, timeout=2)
            database.executescript(_SETUP)
        except (OSError, sqlite3.Error) as error:
            if database is not None:
                database.close()
            self._recover(error)
            # Falls back to an empty in-memory cache, so that callers need no second path.
            database = sqlite3.connect(":memory:")
            database.executescript(_SETUP)
        return database

    def _recover(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("Cannot use the vector cache %s, so indexing takes longer: %s", self._path, error)
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
            with suppress(OSError):
                self._path.unlink()
