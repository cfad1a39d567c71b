"""Reads the body of a request on an MCP route, within the limits of size, time and memory."""

from collections.abc import Mapping
from io import BytesIO

from mcp_types.jsonrpc import INTERNAL_ERROR
from starlette.types import Receive

from adapters.deadline import Deadline
from adapters.transports.room import UNCOUNTED_BYTES, NoRoom
from adapters.turns import CHORE, turn
from gateway.endpoint import response
from gateway.endpoint.messages import HttpRpcError
from gateway.infra.buffers import Holdings


async def read_body(headers: Mapping[str, str], receive: Receive, limit: int, holdings: Holdings) -> bytes:
    # A web page can send other content types without a CORS preflight.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HttpRpcError(415, "Content-Type must be application/json.")
    size = declared = int(headers.get("content-length", 0))
    body, more, hold, seconds = BytesIO(), True, None, response.STALLED_SECONDS
    try:
        with Deadline(seconds) as deadline:
            while more and size <= limit:
                if size > UNCOUNTED_BYTES and hold is None:
                    deadline.pause()
                    hold = await holdings.take_for_body(declared or limit)
                    deadline.resume()
                if hold:
                    await turn(CHORE)
                received = await receive()
                if received["type"] != "http.request":
                    raise HttpRpcError(400, "The request ended early.")
                body.write(received["body"])
                size, more = max(size, body.tell()), received["more_body"]
    except TimeoutError:
        raise HttpRpcError(408, f"The request took more than {seconds:g} s to arrive.") from None
    except NoRoom as full:
        text = f"Large messages fill your share of {full}. Nothing ran; try again when other calls end."
        raise HttpRpcError(429, text, INTERNAL_ERROR, headers={"retry-after": "1"}) from None
    if size > limit:
        raise HttpRpcError(413, f"The request is over {limit:,} bytes (limits.maxRequestBytes).")
    if hold:
        hold.resize(size)
    return body.getvalue()
