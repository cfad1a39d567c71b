"""The catalogue as a request needs it: current for the server that the request is about."""

from gateway.catalog import uris
from gateway.catalog.catalog import Catalog
from gateway.catalog.names import SEPARATOR
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.server_catalog import Offer
from gateway.catalog.user_catalog import View
from gateway.pipeline.request import Refusal, Request
from gateway.upstream.pool import Locked


def prefix_in(kind: str, asked: str) -> str:
    """The server's prefix in an exposed name or URI, or nothing."""
    if kind == "resources":
        return (uris.split(asked) or ("", ""))[0]
    return asked.partition(SEPARATOR)[0] if SEPARATOR in asked else ""


class Views:
    def __init__(self, catalog: Catalog, refresher: Refresher) -> None:
        self._catalog, self._refresher = catalog, refresher

    async def current(self, request: Request, kind: str, asked: str) -> tuple[View, str | None]:
        """The user's view, once the server that `asked` points to has been listed; and that server."""
        view = self._catalog.view(request.user)
        if (server := request.audience.route.server) is None:
            offer = view.by_prefix.get(prefix_in(kind, asked))
            server = offer.server if offer else None
        if server is None:
            await self._refresher.before_list(request.user.id, kind)
        else:
            await self._refresher.before_call(request.user.id, kind, server)
        return self._catalog.view(request.user), server

    def refuse_unlisted(self, request: Request, offer: Offer | None) -> None:
        """A name means nothing on a server that has not listed its tools, so say why it has not."""
        if offer and not offer.tools:
            if failure := self._refresher.failure(offer.server, request.user.id):
                raise Refusal("unavailable", failure)
            if offer.listing.locked:
                raise Locked(offer.server)
