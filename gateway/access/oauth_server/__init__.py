"""The gateway as an OAuth 2.1 authorization server, through which MCP clients sign people in.

A client finds us by `metadata`, and is known by `clients`. It sends the browser to `authorize`, whose
one page asks for consent and for a personal key or one of the `providers`. The code that comes back
is traded for tokens in `token_endpoint`. The steps of a flow are single-use tickets in the store, bound to
the browser that began it. The console's sign-in is the same flow with no client.

Codes and tokens are random, and only their digests are stored.
"""

from gateway.access.oauth_server.authorize import Authorization
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.routes import oauth_routes
from gateway.access.oauth_server.token import TokenEndpoint

__all__ = ["Authorization", "Clients", "TokenEndpoint", "oauth_routes"]
