"""The gateway's connections to its upstreams.

A `SupervisedConnection` restarts with backoff, says why while it is down, and raises `AuthRequired` while
its owner has no credentials that the server takes. The `Pool` keeps one for each server and owner: opened
on first use, and stopped when idle. The owner is the user, or the `shared_owner` for a shared server and
for reading the catalogue. `Subscriptions` to resources outlive their connection's restarts.
`Troubles` knows for whom each server has lately failed, and the `Handover` tells a new replica.

A `Capacity` shares out one limit: there is one for all connections, and one for those that are processes.
A child outlives its place in the pool by a moment, so the `ProcessSlots` count it until it has exited.
"""

from gateway.upstream.pool.events import Connected, Failed, Notified, Stopped
from gateway.upstream.pool.failures import AuthRequired, Failure, Unavailable
from gateway.upstream.pool.pool import Pool
from gateway.upstream.pool.supervisor import SupervisedConnection

__all__ = [
    "AuthRequired",
    "Connected",
    "Failed",
    "Failure",
    "Notified",
    "Pool",
    "Stopped",
    "SupervisedConnection",
    "Unavailable",
]
