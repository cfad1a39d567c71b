"""The servers that admins manage in the console, which are *stored* in the database and not in a file.

`Settings` are the fields of one server's form. They can only describe a remote server, and `entry_of` turns
them into an entry like a file's. `StoredServers` follows the database, and merges those entries into the
configuration. Unlike a file's, their addresses must pass the outbound guard.
"""

from gateway.upstream.stored.entries import StoredEntry, is_stored_place, with_stored_servers
from gateway.upstream.stored.servers import StoredServers, StoredServersChanged

__all__ = ["StoredEntry", "StoredServers", "StoredServersChanged", "is_stored_place", "with_stored_servers"]
