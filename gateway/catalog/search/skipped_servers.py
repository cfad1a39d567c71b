"""Tells the model which servers a search skipped. They would otherwise seem to have no such tool."""

import re
from collections.abc import Sequence

from gateway.access.identity import User
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.hits import WarningNote
from gateway.catalog.server_catalog import ServerCatalog
from gateway.upstream.credentials import Broker

_LINKS_UNASKED = 3


class SkippedServers:
    def __init__(self, refresher: Refresher, broker: Broker) -> None:
        self._refresher, self._broker = refresher, broker

    def notes(
        self,
        user: User,
        searched: Sequence[ServerCatalog],
        asked_for: Sequence[ServerCatalog],
        query: str,
        *,
        stderr: bool,
    ) -> list[str]:
        """Name the skipped servers. One that was asked for, or is in the query, gets its cause or link."""
        empty = [upstream for upstream in searched if not upstream.tools]
        failures = {each: why for each in empty if (why := self._refresher.failure(each.server, user.id))}
        prompts = {
            upstream: self._broker.connect_prompt(upstream.server, user)
            for upstream in empty
            if upstream.listing.needs_auth and upstream not in failures
        }
        meant = [upstream for upstream in prompts if upstream in asked_for or _is_named(upstream, query)]
        if not meant and query and len(prompts) <= _LINKS_UNASKED:
            links = {upstream.prefix: prompt.url for upstream, prompt in prompts.items()}
            others = [f"{prefix} ({url})" if url else prefix for prefix, url in links.items()]
        else:
            others = [upstream.prefix for upstream in prompts if upstream not in meant and not asked_for]
        notes = [prompts[upstream].text for upstream in meant]
        notes += (  # a REST API lists its tools before anybody connects
            self._broker.connect_prompt(each.server, user).text
            for each in searched
            if each.tools and self._broker.lacks_account(each.server, user.id)
            if each in asked_for or _is_named(each, query)
        )
        notes += (why.text(stderr=stderr) for upstream, why in failures.items() if upstream in asked_for)
        if down := [upstream.prefix for upstream in failures if upstream not in asked_for]:
            notes.append(WarningNote(f"Not searched, because they are down or starting: {', '.join(down)}."))
        if others:
            notes.append(
                f"Not searched until the user connects them: {', '.join(others)}. "
                "If one of them is needed, search with its `server`."
            )
        return notes


def _is_named(upstream: ServerCatalog, query: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(upstream.prefix)}(?![^\W_])", query, re.IGNORECASE) is not None
