"""Reads the server-sent events of one HTTP response, in turns and within the room for large messages."""

import codecs
from collections.abc import Callable

import aiohttp

from adapters.protocol.framing import EventParser, portions
from adapters.transports.base import Inlet
from adapters.turns import SMALL_BYTES

_PROMPT_CHUNKS = 2
"""The small chunks of a stream that need no turn. A quick call has no more, and a flood has."""


async def read_chunk(
    chunk: bytes, events: EventParser, inlet: Inlet, on_endpoint: Callable[[bytes], None]
) -> None:
    """Deliver the messages that `chunk` completes. `on_endpoint` takes the data of an `endpoint` event."""
    for portion in portions(chunk):
        if len(chunk) > SMALL_BYTES or events.chunks > _PROMPT_CHUNKS:
            await inlet.turn()
        for event in events.feed(portion):
            if event.name == b"endpoint":
                on_endpoint(event.data)
            elif event.name == b"message" and event.data and not inlet.take_at_once(event.data):
                await inlet.take(event.data)
        if not events.buffered:
            inlet.release()
        elif inlet.lacks_room(events.buffered):
            await inlet.reserve(events.limit)


def charset_of(response: aiohttp.ClientResponse) -> str:
    """The charset for events that are not UTF-8."""
    if response.charset in (None, "utf-8", "UTF-8"):
        return "utf-8"
    try:
        b"\xff".decode(name := codecs.lookup(response.charset).name, "replace")
    except (LookupError, ValueError):  # unknown, or not a codec for text
        return "utf-8"
    return "utf-8" if name == "punycode" else name  # which takes quadratic time
