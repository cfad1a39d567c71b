"""The transport to a server that is written with the SDK and runs inside the gateway.

The server's handlers find the calling user in `ctx.request_context.request`. The user travels beside the
message and not in `_meta`, because clients write `_meta`.
"""

import asyncio
from contextlib import suppress
from typing import Any

import anyio
from mcp.server import MCPServer, Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter
from pydantic import ValidationError

from adapters.protocol.errors import NotDelivered, UpstreamError
from adapters.tasks import Tasks
from adapters.transports.base import Frame, Receiver, Transport

SdkServer = Server[Any] | MCPServer[Any]

_EXIT_GRACE_SECONDS = 2.0


class InProcessTransport(Transport):
    kind = "in-process"

    def __init__(self, server: SdkServer) -> None:
        # MCPServer has no public way to run on given streams; the SDK's own client does this too.
        self._server = server._lowlevel_server if isinstance(server, MCPServer) else server
        self._tasks = Tasks()
        self._to_server, self._server_reads = anyio.create_memory_object_stream[SessionMessage | Exception]()
        self._server_writes, self._from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def open(self, receiver: Receiver) -> None:
        self._tasks.spawn(self._serve())
        self._tasks.spawn(self._read(receiver))

    async def _serve(self) -> None:
        with self._server_reads, self._server_writes:
            options = self._server.create_initialization_options()
            await self._server.run(self._server_reads, self._server_writes, options)

    async def _read(self, receiver: Receiver) -> None:
        async for sent in self._from_server:
            related = getattr(sent.metadata, "related_request_id", None)
            data = sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
            await receiver.inlet(related if isinstance(related, int) else None).take(data)
        receiver.ended(UpstreamError("it stopped"))

    async def send(self, frame: Frame) -> None:
        try:
            message = jsonrpc_message_adapter.validate_json(frame.data)
            metadata = ServerMessageMetadata(request_context=frame.user)
            await self._to_server.send(SessionMessage(message, metadata))
        except ValidationError:
            raise UpstreamError("it could not read the request") from None
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise NotDelivered("it stopped") from None

    async def close(self) -> None:
        self._to_server.close()  # the SDK ends cleanly on end of input, and not when it is cancelled
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tasks.join(), _EXIT_GRACE_SECONDS)
        await self._tasks.cancel()
        self._from_server.close()
