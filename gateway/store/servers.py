"""The servers that admins manage in the console. Their settings are opaque here."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, delete, inspect, select, update

from gateway.store.database import Database, Repository
from gateway.store.tables import servers
from gateway.store.tables import vault as vault_table
from gateway.store.vault import Vault

_IN_VAULT = "server/"


def _random() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class ServerRow:
    name: str
    settings: Mapping[str, str]
    """The settings, with a mask in the place of each secret."""
    secrets: Mapping[str, str] = field(repr=False)
    """The real values of the masked settings. Empty if no key opens them."""
    disabled: bool
    changed_by: str
    changed: float = field(default_factory=time.time)
    id: str = field(default_factory=_random)
    """What tells this server from an earlier or a later one of the same name."""
    version: str = field(default_factory=_random)
    """A random value that changes with every write."""


class ServerRows(Repository):
    def __init__(self, database: Database, vault: Vault) -> None:
        super().__init__(database)
        self._vault = vault

    def has_table(self) -> bool:
        """False in a database that has yet to be upgraded."""
        with self._database.read() as connection:
            return inspect(connection).has_table(servers.name)

    def versions(self) -> dict[str, str]:
        return {r.name: r.version for r in self._database.rows(select(servers.c.name, servers.c.version))}

    def all(self) -> dict[str, ServerRow]:
        # In one query, so that no address is paired with the secrets of another version.
        joined = servers.outerjoin(vault_table, vault_table.c.name == _IN_VAULT + servers.c.name)
        rows = {}
        for row in self._database.rows(select(servers, vault_table.c.sealed).select_from(joined)):
            columns = row._asdict()
            sealed = columns.pop("sealed")
            opened = self._vault.unseal(_IN_VAULT + row.name, sealed) if sealed else None
            rows[row.name] = ServerRow(**columns, secrets=json.loads(opened or "{}"))
        return dict(sorted(rows.items()))

    def put(self, row: ServerRow, replacing: str | None) -> bool:
        """Store the row if the stored version is `replacing`. None stands for no server of that name."""
        columns = asdict(row)
        del columns["secrets"]
        with self._database.write(lock=Vault.lock(_IN_VAULT + row.name)) as connection:
            if connection.scalar(select(servers.c.version).where(servers.c.name == row.name)) != replacing:
                return False
            connection.execute(self._database.upsert(servers, **columns))
            self._keep_secrets(connection, row.name, row.secrets)
            return True

    def switch(self, row: ServerRow, by: str, *, disabled: bool) -> bool:
        """Disable or enable a server. False if it is gone, or is so already."""
        this = update(servers).where(servers.c.id == row.id, servers.c.disabled != disabled)
        values = {"disabled": disabled, "version": _random(), "changed": time.time(), "changed_by": by}
        with self._database.write(lock=Vault.lock(_IN_VAULT + row.name)) as connection:
            return bool(connection.execute(this.values(values)).rowcount)

    def remove(self, row: ServerRow) -> bool:
        with self._database.write(lock=Vault.lock(_IN_VAULT + row.name)) as connection:
            if existed := bool(connection.execute(delete(servers).where(servers.c.id == row.id)).rowcount):
                self._keep_secrets(connection, row.name, {})
            return existed

    def _keep_secrets(self, connection: Connection, name: str, values: Mapping[str, str]) -> None:
        self._vault.write(connection, _IN_VAULT + name, json.dumps(values) if values else None)
