"""The gateway as an OAuth 2.1 authorization server, through which MCP clients sign people in.

A client discovers the server through `metadata`, and is identified by `clients`. It sends the browser to
`authorize`, whose one page asks for consent and for a personal key or a sign-in through `sso`. The client
trades the resulting code for tokens in `token`. The steps of a flow are single-use tickets in the store,
bound to the browser that began it. The console's sign-in is the same flow with no client.

Codes and tokens are random, and only their digests are stored.
"""

from gateway.access.oauth_server.authorize import Authorization
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.routes import oauth_routes
from gateway.access.oauth_server.token import TokenEndpoint

__all__ = ["Authorization", "Clients", "TokenEndpoint", "oauth_routes"]
