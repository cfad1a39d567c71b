"""Makes a REST API look like an MCP server, given its OpenAPI document.

`reading` turns a document into tool definitions and `Operation`s. It runs in a process of its own. An
`ApiSource` keeps the outcome, an `Api`, for everybody's connections, and reads the document again when it
changes. Each connection is an `OpenApiTransport`, which answers MCP's requests by itself. For a call,
`requests` makes the HTTP request from the operation and the arguments, and `results` words the response.
"""
