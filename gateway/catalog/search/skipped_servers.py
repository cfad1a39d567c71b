"""Saying which servers a search could not look at. They would otherwise seem to have no such tool."""

import re
from collections.abc import Sequence

from gateway.access.identity import User
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.server_catalog import ServerCatalog
from gateway.upstream.credentials import Broker

_LINKS_UNASKED = 3


class SkippedServers:
    def __init__(self, refresher: Refresher, broker: Broker) -> None:
        self._refresher, self._broker = refresher, broker

    def notes(
        self, user: User, searched: Sequence[ServerCatalog], asked_for: Sequence[ServerCatalog], query: str
    ) -> list[str]:
        """A server that was asked for, or that the query names, gets its cause or its link."""
        empty = [upstream for upstream in searched if not upstream.tools]
        failures = {o: why for o in empty if (why := self._refresher.failure(o.server, user.id))}
        needs_auth = [
            upstream for upstream in empty if upstream.listing.needs_auth and upstream not in failures
        ]
        meant = [upstream for upstream in needs_auth if upstream in asked_for or _is_named(upstream, query)]
        if not meant and query and len(needs_auth) <= _LINKS_UNASKED:
            links = (
                (upstream, self._broker.connect_prompt(upstream.server, user).url) for upstream in needs_auth
            )
            others = [f"{upstream.prefix} ({url})" if url else upstream.prefix for upstream, url in links]
        else:
            others = [upstream.prefix for upstream in needs_auth if upstream not in meant and not asked_for]
        notes = [self._broker.connect_prompt(upstream.server, user).text for upstream in meant]
        notes += (why for upstream, why in failures.items() if upstream in asked_for)
        if down := [upstream.prefix for upstream in failures if upstream not in asked_for]:
            notes.append(f"Not searched, because they are down or starting: {', '.join(down)}.")
        if others:
            notes.append(
                f"Not searched until the user connects them: {', '.join(others)}. "
                "If one of them is needed, search with its `server`."
            )
        return notes


def _is_named(upstream: ServerCatalog, query: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(upstream.prefix)}(?![^\W_])", query, re.IGNORECASE) is not None
