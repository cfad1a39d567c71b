"""What search has learned: query vectors, each with the tool that it led to. Query texts are not stored."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from sqlalchemy import delete, insert, select

from gateway.store.database import Repository
from gateway.store.tables import examples

RESET = ""
"""The `model` of a marker row, which tells running gateways to reload all examples."""


@dataclass(frozen=True)
class ExampleRow:
    model: str
    server: str
    tool: str
    user: str
    vector: bytes = field(repr=False)
    is_guess: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    created: float = field(default_factory=time.time)


class Examples(Repository):
    def add(self, row: ExampleRow, caps: Mapping[tuple[str, ...], int]) -> None:
        """Add a row, evicting the oldest. `caps` limit a model's rows with equal values in these columns."""
        with self._database.write(lock="examples") as connection:
            connection.execute(insert(examples).values(asdict(row)))
            for columns, cap in caps.items():
                alike = (examples.c[name] == getattr(row, name) for name in ("model", *columns))
                oldest = select(examples.c.id).where(*alike).order_by(examples.c.created.desc()).offset(cap)
                connection.execute(delete(examples).where(examples.c.id.in_(oldest)))

    def since(self, created: float) -> list[ExampleRow]:
        """The rows created at or after this time, oldest first."""
        query = select(examples).where(examples.c.created >= created).order_by(examples.c.created)
        return [ExampleRow(**row._asdict()) for row in self._database.rows(query)]

    def reset(self, **equal: str) -> int:
        """Delete the rows with these values. Returns how many there were."""
        with self._database.write(lock="examples") as connection:
            connection.execute(delete(examples).where(examples.c.model == RESET))
            matching = (examples.c[name] == value for name, value in equal.items())
            count = connection.execute(delete(examples).where(*matching)).rowcount
            connection.execute(insert(examples).values(asdict(ExampleRow(RESET, "", "", "", b""))))
            return count
