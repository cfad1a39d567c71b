"""Words an HTTP response as the result of a tool. The body is never parsed, so no number in it changes."""

from base64 import b64encode
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from io import BytesIO

from aiohttp import ClientResponse
from yarl import URL

from adapters.openapi import paging
from adapters.openapi.operations import Operation, Site, essence, is_text
from adapters.protocol import jsonrpc, reading, scanning, shallow
from adapters.protocol.jsonrpc import JsonObject
from adapters.protocol.mcp import NEXT_PAGE_KEY
from adapters.transports.event_streams import charset_of
from adapters.turns import Work

MAX_ERROR_BYTES = 16 << 10

_BASE64_STEP = 3 << 14
_SHOWN_FOR_HEAD = ("content-type", "content-length", "last-modified", "etag")
_POINT_TO_OUTCOME = (HTTPStatus.CREATED, HTTPStatus.ACCEPTED)
_NOT_FOLLOWED = "The redirect was not followed."


def error_result(text: str) -> JsonObject:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def reply_for(
    request_id: int, operation: Operation, site: Site, response: ClientResponse, body: bytes
) -> Work[bytes]:
    """The JSON-RPC reply to the call that this response answers."""
    kind = essence(response.headers.get("content-type", ""))
    may_be_text = not kind or response.charset is not None  # Java gives a charset to images too
    is_readable = is_text(kind) or (may_be_text and b"\0" not in body and (yield from scanning.is_utf8(body)))
    # 303 points to the outcome of a request that ran, and 304 is the answer that a condition asks for.
    if response.status >= 300 and response.status not in (HTTPStatus.SEE_OTHER, HTTPStatus.NOT_MODIFIED):
        said = yield from _error_body(response, body, is_readable)
        unfollowed = _NOT_FOLLOWED if response.status < 400 else ""
        text = "\n".join(filter(None, (_status(response, site), unfollowed, said)))
        return jsonrpc.reply(request_id, error_result(text))
    block: Iterable[bytes]
    if not body or response.status >= 300:
        block = [jsonrpc.encode({"type": "text", "text": _status(response, site)})]
    elif is_readable:
        text_bytes = yield from reading.as_utf8(body.removeprefix(BOM_UTF8), charset_of(response))
        block = _between(b'{"type":"text","text":', shallow.quoted(text_bytes), b"}")
    else:
        block = _binary(kind or "application/octet-stream", _shown(response.url.with_query(None), site), body)
    reply = BytesIO()
    reply.write(b'{"jsonrpc":"2.0","id":%d,"result":{"content":[' % request_id)
    for piece in block:
        reply.write(piece)
        yield
    if body and response.status in _POINT_TO_OUTCOME and (target := location_of(response)):
        reply.write(b"," + jsonrpc.encode(_link_block("location", _shown(target, site))))
    if (following := paging.next_link(response)) is None:
        reply.write(b'],"isError":false}}')
    else:
        changed = paging.changed_arguments(operation, response.url, following)
        link, meta = _link_block("next page", _shown(following, site)), {NEXT_PAGE_KEY: changed}
        if changed:
            arguments = jsonrpc.encode(changed).decode()
            link["description"] = f"For the next page, call this tool again with {arguments}."
        reply.write(b',%b],"isError":false,"_meta":%b}}' % (jsonrpc.encode(link), jsonrpc.encode(meta)))
    return reply.getvalue()


def _between(start: bytes, pieces: Iterable[bytes], end: bytes) -> Iterator[bytes]:
    yield start
    yield from pieces
    yield end


def _binary(kind: str, uri: str, body: bytes) -> Iterable[bytes]:
    pieces = (b64encode(body[at : at + _BASE64_STEP]) for at in range(0, len(body), _BASE64_STEP))
    family, mime_type = kind.partition("/")[0], jsonrpc.encode(_printable(kind))
    if family in ("image", "audio"):
        return _between(b'{"type":"%b","mimeType":%b,"data":"' % (family.encode(), mime_type), pieces, b'"}')
    start = b'{"type":"resource","resource":{"uri":%b,"mimeType":%b,"blob":"' % (
        jsonrpc.encode(uri),
        mime_type,
    )
    return _between(start, pieces, b'"}}')


def _error_body(response: ClientResponse, body: bytes, is_readable: bool) -> Work[str]:
    if not is_readable and not (yield from scanning.is_utf8(body)):
        return f"({len(body):,} bytes that are not text)"
    text = yield from reading.as_utf8(body, charset_of(response))
    if len(text) <= MAX_ERROR_BYTES:
        return text.decode("utf-8-sig")
    # The cut is between words, since part of a credential would not be masked.
    kept = text[:MAX_ERROR_BYTES].decode("utf-8-sig", "ignore")
    end = max(map(kept.rfind, ' ",')) + 1
    return f"{kept[:end]}… (cut, of {len(body):,} bytes)"


def _status(response: ClientResponse, site: Site) -> str:
    """The status line, and the headers that say what to do next."""
    lines = [f"HTTP {response.status} {response.reason or ''}".rstrip()]
    if target := location_of(response):
        lines.append(f"location: {_shown(target, site)}")
    names = ("retry-after", "allow", *(_SHOWN_FOR_HEAD if response.method == "HEAD" else ()))
    lines += (f"{name}: {response.headers[name]}" for name in names if name in response.headers)
    return _printable("\n".join(lines))


def location_of(response: ClientResponse) -> URL | None:
    try:
        written = response.headers.get("location")
        target = response.url.join(URL(written, encoded=True)) if written else None
        return target if target and target.port else None
    except ValueError:
        return None


def _link_block(name: str, uri: str) -> JsonObject:
    """A link and not a text, so that the text of a result is still the JSON that a script gets."""
    return {"type": "resource_link", "name": name, "uri": uri}


def _shown(url: URL, site: Site) -> str:
    """An address without the credentials that the server's `url` has added."""
    supplied = [name for place, name in site.supplied if place == "query" and name in url.query]
    return _printable(str((url.with_user(None) if url.absolute else url).without_query_params(*supplied)))


def _printable(text: str) -> str:
    """aiohttp keeps the bytes of a header that are not UTF-8 as surrogates, which JSON cannot hold."""
    return text.encode(errors="replace").decode()
