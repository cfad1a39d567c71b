"""The catalogue as a request needs it: current for the server that the request is about."""

from gateway.catalog import uris
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.pipeline.request import CallError, Request
from gateway.upstream.names import SEPARATOR
from gateway.upstream.pool import AuthRequired


def prefix_in(kind: str, asked: str) -> str:
    """The server's prefix in an exposed name or URI, or nothing."""
    if kind == "resources":
        return (uris.split(asked) or ("", ""))[0]
    return asked.partition(SEPARATOR)[0] if SEPARATOR in asked else ""


class Views:
    def __init__(self, catalog: Catalog, refresher: Refresher) -> None:
        self._catalog, self._refresher = catalog, refresher

    async def current(self, request: Request, kind: str, asked: str) -> tuple[UserCatalog, str | None]:
        """The user's view, once the server that `asked` points to has been listed; and that server."""
        visible = self._catalog.for_user(request.user)
        if (server := request.variant.route.server) is None:
            upstream = visible.by_prefix.get(prefix_in(kind, asked))
            server = upstream.server if upstream else None
        if server is None:
            await self._refresher.before_list(request.user.id, kind)
        else:
            await self._refresher.before_call(request.user.id, kind, server)
        return self._catalog.for_user(request.user), server

    def refuse_unlisted(self, request: Request, upstream: ServerCatalog | None) -> None:
        """A name means nothing on a server that has not listed its tools, so say why it has not."""
        if upstream and not upstream.tools:
            if failure := self._refresher.failure(upstream.server, request.user.id):
                raise CallError("unavailable", failure.text())
            if upstream.listing.needs_auth:
                raise AuthRequired(upstream.server)
