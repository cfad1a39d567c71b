"""How the gateway talks to one upstream MCP server.

`protocol` is the wire format. `transports` move its bytes. `client.connection.connect` finds out which era
the server speaks and returns a `Connection`, which hides that era: it takes a request on behalf of a
`Caller`, and returns the result's members as the bytes that the server sent. `openapi` is a transport
that makes a REST API look like such a server.

A failure is an `RpcError` (the server answered with an error) or an `UpstreamError` (no answer came).
Nothing here reconnects, retries or knows of other servers.
"""
