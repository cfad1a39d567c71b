"""A server on the Python SDK 1.8 or 1.9. Its argument is "stdio", "sse", "stateful" or "stateless".

Over HTTP it prints its port, which is on loopback.
"""

import socket
import sys

import anyio
import uvicorn
from mcp.server.fastmcp import FastMCP

mode = sys.argv[1]
server = FastMCP("old", stateless_http=mode == "stateless", log_level="ERROR")


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
async def slow() -> str:
    await anyio.sleep(1)
    return "late"


if mode == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.sse_app() if mode == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
