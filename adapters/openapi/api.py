"""One version of a document, ready to be listed and called. Everybody's connections share it."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import msgspec
from msgspec import Raw

from adapters.openapi.operations import Found, LeftOut, Operation, Record, Refused, Served, Site
from adapters.openapi.routes import Routes
from adapters.protocol import jsonrpc, scanning
from adapters.protocol.errors import UpstreamError
from adapters.turns import turn

READING_SECONDS = 120

_PAGE_BYTES = 256 << 10
_LONGEST_RECORD = 16 << 20
_decode_record = msgspec.json.Decoder(Record).decode


class Api:
    def __init__(self, site: Site, version: str) -> None:
        self.site, self.version, self.origin = site, version, ""
        self.operations: dict[str, Operation] = {}
        self.routes = Routes()
        self.pages: list[Raw] = []
        """The tools' definitions, as the JSON array of each page of the list."""
        self.left_out: list[str] = []
        self._page: list[Raw] = []
        self._page_bytes = 0

    def add(self, record: Record) -> None:
        """Raises `UpstreamError` for a document that is refused."""
        match record:
            case Found(origin):
                self.origin = origin
            case Served(operation, definition):
                if self._page_bytes >= _PAGE_BYTES:
                    self.end_page()
                self.operations[operation.name] = operation
                self.routes.add(operation.method, operation.path)
                self._page.append(definition)
                self._page_bytes += len(definition)
            case LeftOut(method, path, reason):
                self.routes.add(method, path)
                self.left_out.append(f"{method} {ascii(path)[1:-1]:.200} was left out: {reason}")
            case Refused(reason):
                raise bad_document(reason)

    def end_page(self) -> None:
        self.pages.append(jsonrpc.raw(self._page))
        self._page, self._page_bytes = [], 0


def bad_document(clause: str) -> UpstreamError:
    return UpstreamError(f"its document {clause}", "bad_document")


def _not_read(clause: str) -> UpstreamError:
    """The error for a failure that may pass, such as a lack of memory."""
    return UpstreamError(f"its document was not read: the reading process {clause}")


async def read_api(data: bytes, site: Site, version: str) -> Api:
    """Have a process of its own read the document. Raises `UpstreamError`."""
    # -P keeps the working folder's modules out. A session of its own keeps Ctrl-C out.
    command = (sys.executable, "-P", "-m", "adapters.openapi.reading")
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=_LONGEST_RECORD, start_new_session=True
        )
    except OSError as error:
        raise _not_read(f"could not start: {error.strerror}") from None
    assert process.stdin
    assert process.stdout
    api = Api(site, version)
    try:
        async with asyncio.timeout(READING_SECONDS):
            with suppress(ConnectionError, RuntimeError):  # it has ended, and its status says so
                process.stdin.write(jsonrpc.encode(site) + b"\n")
                for window in scanning.windows(data):
                    process.stdin.write(window)
                    await process.stdin.drain()
                    await turn()
            process.stdin.close()
            async for line in process.stdout:
                api.add(_decode_record(line))
                await turn()
            if status := await process.wait():
                raise _not_read(f"ended with status {status}")
    except TimeoutError:
        raise bad_document(f"took more than {READING_SECONDS} s to read, which is the limit") from None
    except ValueError:  # a record that is too long, or was cut off
        raise _not_read("gave no sound answer") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.stdout.read()
        await process.wait()
    api.end_page()
    return api
