"""People's credentials for upstreams: OAuth tokens and personal secrets. Clients never see them.

Credentials belong to a holder: the person, or the gateway where one account serves everyone. The
`LinkedAccountCache` knows who has authorized which server.

The `Broker` lends credentials to connections, and makes the `ConnectPrompt` for whoever has none.
`AccountLinking` obtains and deletes credentials, for the connect page.
"""

from gateway.upstream.credentials.broker import Broker
from gateway.upstream.credentials.linked_accounts import AccountChanged, LinkedAccountCache
from gateway.upstream.credentials.linking import AccountLinking, LinkingFailed

__all__ = ["AccountChanged", "AccountLinking", "Broker", "LinkedAccountCache", "LinkingFailed"]
