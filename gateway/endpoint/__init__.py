"""The MCP routes: plain ASGI, for clients of both eras.

`Endpoint` authenticates and parses an HTTP request, and hands the message to its era: `legacy` (handshake,
sessions, input requests as requests) or `modern` (envelopes, input requests as results). Each strips what
is particular to its era, has `Methods` answer the request, and words the result for that era again.

A `ResponseWriter` is one HTTP response: JSON if the answer comes first, else a stream of events. A `Call` is
one request as an upstream sees its client. `Streams` are the long responses that carry changes. In front of
it all, `HostGuard` checks Host and Origin, and gives browser clients their CORS headers.
"""
