"""A backup's format: JSON Lines in gzip, as docs/storage.md describes. Every release must keep reading it."""

import gzip
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import SEEK_END
from typing import IO, Any

import msgspec

from gateway.store.errors import StoreError

FORMAT = 1

_MAX_HEADER_BYTES = 4096
_BATCH_ROWS, _BATCH_BYTES = 2_000, 4 << 20


class _Version(msgspec.Struct):
    """The one header field that every future format will have."""

    toolbooth_backup: int


class Header(_Version):
    schema: str
    created: float


class _Table(msgspec.Struct, tag="table"):
    name: str
    columns: list[str]


class _End(msgspec.Struct, tag="end"):
    rows: int


_decode_line = msgspec.json.Decoder(list[Any] | _Table | _End).decode


@dataclass(frozen=True)
class Batch:
    """Rows of one table, few enough to hold in memory. A table's last batch may be empty."""

    table: str
    columns: list[str]
    rows: Sequence[Sequence[Any]]


def write_archive(file: IO[bytes], schema: str, batches: Iterable[Batch]) -> int:
    """Write a backup and return its row count. A failed one lacks the end line, so it reads as cut off."""
    encode, table, count = msgspec.json.Encoder().encode_lines, None, 0
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
        packed.write(encode([Header(FORMAT, schema, time.time())]))
        for batch in batches:
            if batch.table != table:
                table = batch.table
                packed.write(encode([_Table(table, batch.columns)]))
            packed.write(encode(batch.rows))
            count += len(batch.rows)
        packed.write(encode([_End(count)]))
    return count


class Archive:
    """A backup in a seekable file, which can be read more than once."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.name = file, name
        try:
            with self._unpacked() as lines:
                first = lines.readline(_MAX_HEADER_BYTES)
                if (version := msgspec.json.decode(first, type=_Version).toolbooth_backup) > FORMAT:
                    lines.seek(0, SEEK_END)  # checks the checksum, since damage can change the number too
                    raise self.too_new(f"format {version}")
            self.header = msgspec.json.decode(first, type=Header)
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
            raise StoreError(
                f"{name} is not a Toolbooth backup, or its start is damaged. Give a file as `toolbooth "
                "backup` wrote it, still compressed."
            ) from None

    def batches(self) -> Iterator[Batch]:
        """Every batch of rows. Only reading to the end proves the file whole: gzip's checksum comes last."""
        try:
            with self._unpacked() as lines:
                lines.readline()
                yield from self._batches_in(lines)
        except EOFError:
            raise self.damaged("it is cut off") from None
        except (gzip.BadGzipFile, zlib.error, ValueError):
            raise self.damaged("its contents are corrupt") from None

    def damaged(self, how: str) -> StoreError:
        return StoreError(f"The backup in {self.name} is damaged: {how}. Copy it again, or use another one.")

    def too_new(self, what: str) -> StoreError:
        return StoreError(
            f"A newer release of Toolbooth wrote {self.name} ({what}). Upgrade Toolbooth to restore it."
        )

    def _unpacked(self) -> gzip.GzipFile:
        self._file.seek(0)
        return gzip.GzipFile("", "rb", fileobj=self._file)

    def _batches_in(self, lines: gzip.GzipFile) -> Iterator[Batch]:
        table: _Table | None = None
        rows: list[list[Any]] = []
        count = size = 0
        for line in lines:
            item = _decode_line(line)
            if is_row := isinstance(item, list):
                if table is None or len(item) != len(table.columns):
                    raise self.damaged("a row does not fit its table")
                rows.append(item)
                count, size = count + 1, size + len(line)
            if table and (not is_row or len(rows) >= _BATCH_ROWS or size >= _BATCH_BYTES):
                yield Batch(table.name, table.columns, rows)
                rows, size = [], 0
            if isinstance(item, _Table):
                table = item
            elif isinstance(item, _End):
                if lines.read(1) or item.rows != count:
                    raise self.damaged("lines were added or removed")
                return
        raise EOFError
