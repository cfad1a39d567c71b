"""The gateway's connections to its upstreams.

A `Link` is one supervised connection: it restarts with backoff, says why while it is down, and is
`Locked` while its owner has no credentials that the server takes.
The `Pool` keeps one link for each server and owner, opened on first use, stopped when idle, capped.
The owner is the user, or the pool's `lister` for a shared server and for reading the catalogue.
`Watches` are resource subscriptions, which outlive restarts of their link.
"""

from gateway.upstream.pool.connector import VIA_HEADER, Dialer, Target
from gateway.upstream.pool.events import Connected, Failed, Notified, Stopped
from gateway.upstream.pool.pool import Pool
from gateway.upstream.pool.subscriptions import Watch, Watches
from gateway.upstream.pool.supervisor import Link, LinkStatus, Locked, Unavailable, backoff

__all__ = [
    "VIA_HEADER",
    "Connected",
    "Dialer",
    "Failed",
    "Link",
    "LinkStatus",
    "Locked",
    "Notified",
    "Pool",
    "Stopped",
    "Target",
    "Unavailable",
    "Watch",
    "Watches",
    "backoff",
]
