"""Reads and changes the ledgers in the database. Everything here blocks, and raises `StoreError`."""

from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from adapters.turns import with_rests
from gateway.catalog.review import changes
from gateway.catalog.review import ledger as ledgers
from gateway.catalog.review.changes import Review
from gateway.catalog.review.ledger import Ledger, Sighting
from gateway.catalog.review.meaning import digest
from gateway.store import Store, StoreError


class Superseded(Exception):
    """What is pending is not the version that the admin saw."""

    def __init__(self, *, was_accepted: bool) -> None:
        super().__init__()
        self.was_accepted = was_accepted
        """Whether that version is the one last accepted, as after a second click or a quicker admin."""


class Records:
    def __init__(self, store: Store) -> None:
        self._table = store.reviews

    def ledger(self, server: str) -> Ledger:
        return _decoded(server, self._table.ledger(server))

    def definitions(self, server: str, digests: Collection[str]) -> dict[str, JsonObject]:
        return {key: jsonrpc.decode(text) for key, text in self._table.definitions(server, digests).items()}

    def review(self, server: str) -> Review:
        ledger = self.ledger(server)
        return changes.review(server, ledger, self.definitions(server, changes.compared_digests(ledger)))

    def add(self, server: str, sightings: Sequence[Sighting]) -> str:
        """Record listings. Return a summary of the changes that no replica had recorded before, or ""."""

        def with_sightings(ledger: Ledger) -> Ledger:
            for sighting in sightings:
                ledger = with_rests(ledgers.after_sighting(ledger, sighting))
            return ledger

        listed = {digest(each): each for sighting in sightings for each in sighting.definitions.values()}
        before, after = self._change(server, with_sightings, listed)
        known = {(name, version.digest) for name, version in ledgers.pending(before)}
        return changes.summary(
            after, (new for new in ledgers.pending(after) if (new[0], new[1].digest) not in known)
        )

    def note_shown(self, server: str, version: str) -> None:
        self._change(server, lambda ledger: msgspec.structs.replace(ledger, shown=version), {})

    def accept(self, server: str, version: str) -> str:
        """Accept what is pending, and return its summary. Raises `Superseded` unless it is that version."""

        def accepted(ledger: Ledger) -> Ledger:
            if not version or ledgers.pending_id(ledger) != version:
                raise Superseded(was_accepted=bool(version) and version == ledger.accepted)
            return ledgers.after_accepting(ledger)

        before, _ = self._change(server, accepted, {})
        return changes.summary(before, ledgers.pending(before))

    def _change(
        self, server: str, change: Callable[[Ledger], Ledger], listed: Mapping[str, JsonObject]
    ) -> tuple[Ledger, Ledger]:
        with self._table.changing(server) as stored:
            before = _decoded(server, stored.ledger)
            if (after := change(before)) != before:
                had, has = ledgers.digests(before), ledgers.digests(after)
                added = ((key, jsonrpc.encode(listed[key])) for key in has - had)
                stored.save(msgspec.json.encode(after), added, had - has)
        return before, after


def _decoded(server: str, stored: bytes | None) -> Ledger:
    try:
        return Ledger() if stored is None else msgspec.json.decode(stored, type=Ledger)
    except msgspec.DecodeError:
        raise StoreError(f"The review of {server!r} in the database is damaged. Restore a backup.") from None
