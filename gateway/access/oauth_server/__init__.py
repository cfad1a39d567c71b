"""The gateway as an OAuth 2.1 authorization server, through which MCP clients sign people in.

A client discovers the server through `metadata`, and is identified by `clients`. It sends the browser to
`authorize`, whose one page asks for consent and for a personal key, the browser's session or a sign-in
through `sso`. The client trades the resulting code for tokens in `token`. A flow travels in its signed form
(`forms`), and later in tickets in the store (`flows`). It is bound to the browser that began it, and is
answered once. The console's sign-in is the same flow with no client.

Codes and tokens cannot be guessed, and only their digests are stored.
"""

from gateway.access.oauth_server.authorize import Authorization
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.routes import oauth_routes
from gateway.access.oauth_server.sso import Rechecker, SingleSignOn
from gateway.access.oauth_server.token import TokenEndpoint

__all__ = ["Authorization", "Clients", "Rechecker", "SingleSignOn", "TokenEndpoint", "oauth_routes"]
