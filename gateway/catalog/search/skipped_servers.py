"""Saying which servers a search could not look at. They would otherwise seem to have no such tool."""

import re
from collections.abc import Sequence

from gateway.access.identity import User
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.server_catalog import Offer
from gateway.upstream.credentials import Broker

_LINKS_UNASKED = 3


class Absences:
    def __init__(self, refresher: Refresher, broker: Broker) -> None:
        self._refresher, self._broker = refresher, broker

    def notes(
        self, user: User, searched: Sequence[Offer], asked_for: Sequence[Offer], query: str
    ) -> list[str]:
        """A server that was asked for, or that the query names, gets its cause or its link."""
        empty = [offer for offer in searched if not offer.tools]
        failures = {o: why for o in empty if (why := self._refresher.failure(o.server, user.id))}
        locked = [offer for offer in empty if offer.listing.locked and offer not in failures]
        meant = [offer for offer in locked if offer in asked_for or _is_named(offer, query)]
        if not meant and query and len(locked) <= _LINKS_UNASKED:
            links = ((offer, self._broker.invitation(offer.server, user).url) for offer in locked)
            others = [f"{offer.prefix} ({url})" if url else offer.prefix for offer, url in links]
        else:
            others = [offer.prefix for offer in locked if offer not in meant and not asked_for]
        notes = [self._broker.invitation(offer.server, user).text for offer in meant]
        notes += (why for offer, why in failures.items() if offer in asked_for)
        if down := [offer.prefix for offer in failures if offer not in asked_for]:
            notes.append(f"Not searched, because they are down or starting: {', '.join(down)}.")
        if others:
            notes.append(
                f"Not searched until the user connects them: {', '.join(others)}. "
                "If one of them is needed, search with its `server`."
            )
        return notes


def _is_named(offer: Offer, query: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(offer.prefix)}(?![^\W_])", query, re.IGNORECASE) is not None
