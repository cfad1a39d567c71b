"""The lookups that check credentials. With their own threads and connections, they never queue."""

from collections.abc import Mapping

from gateway.store.batching import BatchedLookup
from gateway.store.clients import Clients
from gateway.store.database import Database
from gateway.store.grants import Grants
from gateway.store.keys import Keys
from gateway.store.revocations import Revocation, Revocations
from gateway.store.tickets import Tickets
from gateway.store.workers import Workers

WAIT_SECONDS = 5.0
_STATEMENT_SECONDS = 2.0  # each query takes milliseconds, so a silent connection is soon replaced
_THREADS = 2


class CredentialChecks:
    def __init__(self, database: Database) -> None:
        self._database = database = database.apart(_THREADS + 1, _STATEMENT_SECONDS)
        workers, grants = Workers("credential-checks", _THREADS, WAIT_SECONDS), Grants(database)
        self.keys = BatchedLookup(workers, Keys(database).holders)
        self.access_tokens = BatchedLookup(workers, grants.by_access_tokens)
        self.refresh_families = BatchedLookup(workers, grants.by_families)
        self.grants = BatchedLookup(workers, grants.by_ids)
        self.clients = BatchedLookup(workers, Clients(database).by_ids)
        self.ticket_kinds = BatchedLookup(workers, Tickets(database).kinds)
        self._revocations, self._poller = Revocations(database), Workers("revocations", 1, WAIT_SECONDS)

    async def revocations(self) -> Mapping[str, Revocation]:
        return await self._poller.run(self._revocations.recent)

    def close(self) -> None:
        self._database.close()
