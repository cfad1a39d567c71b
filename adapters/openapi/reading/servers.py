"""Decides where the requests go: all to one origin, which a document from elsewhere cannot choose."""

import re

from yarl import URL

from adapters.openapi.operations import Site
from adapters.openapi.reading.document import BadDocument, Document, Unservable, list_at, text_at
from adapters.openapi.styles import text_of
from adapters.protocol.jsonrpc import object_at

_NOWHERE = URL("https://document.invalid/")
"""What a relative server in a file is relative to. So `//host/v1` never gets credentials without TLS."""
_SET_URL = 'set "url" to the API\'s address'


class Servers:
    def __init__(self, document: Document, site: Site) -> None:
        """Raises `BadDocument`."""
        self._home = URL(site.document_url).with_user(None) if site.document_url else _NOWHERE
        listed = [self._address(each) for each in list_at(document.root, "servers") or [{"url": "/"}]]
        self._listed = [address for address in listed if address]
        self._base = URL(site.url, encoded=True) if site.url else self._chosen(site)
        self.origin = str(self._base.origin())
        self.path = self._base.raw_path.rstrip("/")

    def _chosen(self, site: Site) -> URL:
        if not site.document_url:
            if not self._listed or _is_same_origin(self._listed[0], _NOWHERE):
                raise BadDocument(f"names no server with a host; {_SET_URL}")
            return self._listed[0]
        for address in self._listed:
            if _is_same_origin(address, self._home):
                return address
        if not self._listed:
            raise BadDocument(f"names no http or https server; {_SET_URL}")
        named = str(self._listed[0].with_user(None).with_query(None))
        raise BadDocument(
            f'names a server on another origin, {named:.200}; if that is right, put it in "url"'
        )

    def _address(self, server: object) -> URL | None:
        """A server's address with the defaults of its variables, or None if it is no web address."""

        def default(variable: re.Match[str]) -> str:
            value = object_at(server, "variables", variable[1]).get("default")
            return variable[0] if value is None else text_of(value)

        written = re.sub(r"\{([^{}]*)\}", default, text_at(object_at(server), "url"))
        try:
            address = self._home.join(URL(written or "/"))
            is_usable = address.scheme in ("http", "https") and address.host and address.port
        except ValueError:
            return None
        return address if is_usable and "{" not in written else None

    def path_for(self, own_servers: list[object]) -> str:
        """The path that an operation's own is added to. Raises `Unservable`."""
        if not own_servers:
            return self.path
        for address in filter(None, map(self._address, own_servers)):
            path = address.raw_path.rstrip("/")
            for root in self._listed:
                prefix = root.raw_path.rstrip("/")
                if _is_same_origin(address, root) and f"{path}/".startswith(f"{prefix}/"):
                    return self.path + path.removeprefix(prefix)
            if any(_is_same_origin(address, known) for known in (self._base, self._home, *self._listed[:1])):
                return path
        raise Unservable("it has a server of its own on another origin, which gets no requests")


def _is_same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.raw_host, one.port) == (other.scheme, other.raw_host, other.port)
