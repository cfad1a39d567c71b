"""The MCP routes: plain ASGI, for clients of both eras.

`Endpoint` takes an HTTP request as far as a parsed message from a known user, and hands it to its era:
`legacy` (handshake, sessions, questions as requests) or `modern` (envelopes, questions as results).
Each takes its era off the request, has `Methods` answer it, and puts the era back on the result.

An `ResponseWriter` is one HTTP response: JSON if the answer comes first, else a stream of events. A `Call` is
one request as an upstream sees its client. `Streams` are the long responses that carry changes.
"""
