"""Reads a text file in UTF-8, UTF-16 or UTF-32, with any line endings."""

import codecs
import json
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gateway.config.errors import ConfigError, Problem

MAX_FILE_BYTES = 16 * 1024 * 1024  # Claude Code keeps its history beside its servers
LINE_BREAK = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Source:
    """A file's text, with its own line endings, and what it takes to save it back as it came."""

    path: Path
    text: str = field(repr=False)
    encoding: str = "utf-8"
    has_bom: bool = False
    """Whether saving must add a byte-order mark that the codec does not write by itself."""

    def to_bytes(self) -> bytes:
        return ("\ufeff" * self.has_bom + self.text).encode(self.encoding)

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def offset_of(self, line: int) -> int:
        return self._line_starts[min(line, len(self._line_starts)) - 1]

    def column_at(self, offset: int) -> int:
        return offset - self._line_starts[self.line_at(offset) - 1] + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_BREAK.finditer(self.text))]


def read_source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        fault = "there is no such file. Check the path, or create the file."
    except OSError as error:
        fault = f"cannot be read ({error.strerror}). Check that it is a file and that you may read it."
    else:
        return decode_source(path, data)
    raise ConfigError([Problem(path, None, fault)])


def decode_source(path: Path, data: bytes) -> Source:
    if len(data) > MAX_FILE_BYTES:
        fault = f"is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Check that it is the right file."
        raise ConfigError([Problem(path, None, fault)])
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        # Guessing a legacy code page could silently change a password or a path.
        line = len(LINE_BREAK.split(error.object[: error.start].decode(error.encoding)))
        fault = (
            f"this line is not valid {error.encoding.upper()} text. Save the file with the encoding UTF-8."
        )
        raise ConfigError([Problem(path, line, fault)]) from None
    # The codecs utf-16 and utf-32 read either byte order, but would save in the machine's own.
    if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return Source(path, text, f"{encoding}-be", has_bom=True)
    return Source(path, text, encoding)
