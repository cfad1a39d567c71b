"""People's credentials for upstreams: OAuth tokens and personal secrets. Clients never see them.

`Terms` say what one server asks for. Credentials belong to a holder: the person, or the gateway where
the operator configured one account for everyone. The `Roster` knows who has connected to what, in every
process. A `Provider` is the SDK's OAuth client for one server, over our vault and guarded transport.

The `Broker` lends credentials to connections, and words the `Invitation` for whoever has none.
`Connecting` is what the connect page does with it.
"""

from gateway.upstream.credentials.broker import Broker, Credentials, Invitation
from gateway.upstream.credentials.linked_accounts import ConnectionChanged, Roster
from gateway.upstream.credentials.linking import Connecting, ConnectingFailed
from gateway.upstream.credentials.requirements import Terms

__all__ = [
    "Broker",
    "Connecting",
    "ConnectingFailed",
    "ConnectionChanged",
    "Credentials",
    "Invitation",
    "Roster",
    "Terms",
]
