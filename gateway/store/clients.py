"""OAuth clients that registered themselves."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, func, insert, select, update

from gateway.store.database import Repository
from gateway.store.tables import clients

MAX_UNUSED = 10_000
UNUSED_SECONDS = 24 * 3600.0
# Some clients never register again, and once their registration is gone they fail beyond a user's repair.
_KEPT_AFTER_USE_SECONDS = 180 * 24 * 3600.0


@dataclass(frozen=True)
class Client:
    id: str
    name: str
    redirect_uris: list[str]
    digest: str | None = None
    """The digest of the client's secret. A public client has none."""


class Clients(Repository):
    def add(self, client: Client) -> None:
        """Add a client, evicting the oldest unused ones. Refusing instead would let a flood lock all out."""
        unused = select(clients.c.id).where(clients.c.used.is_(False))
        with self._database.write() as connection:
            if (connection.scalar(select(func.count()).select_from(unused.subquery())) or 0) >= MAX_UNUSED:
                oldest = unused.order_by(clients.c.expires.desc()).offset(MAX_UNUSED - 1)
                connection.execute(delete(clients).where(clients.c.id.in_(oldest)))
            row = {**asdict(client), "used": False, "expires": time.time() + UNUSED_SECONDS}
            connection.execute(insert(clients).values(row))

    def by_ids(self, ids: Sequence[str]) -> dict[str, Client]:
        rows = self._database.rows(
            select(clients).where(clients.c.id.in_(ids), clients.c.expires > time.time())
        )
        return {row.id: Client(row.id, row.name, row.redirect_uris, row.digest) for row in rows}

    def in_use_until(self, client_id: str, when: float) -> None:
        kept = update(clients).where(clients.c.id == client_id)
        self._database.execute(kept.values(used=True, expires=when + _KEPT_AFTER_USE_SECONDS))
