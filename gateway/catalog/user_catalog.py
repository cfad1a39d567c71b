"""What one user sees of the catalogue, and how names and URIs lead to their server."""

from collections.abc import Callable, Iterable
from itertools import count

from gateway.catalog import uris
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool, Tools
from gateway.catalog.usefulness import Usefulness
from gateway.config.built_in import is_built_in
from gateway.upstream.names import SEPARATOR

_SERIALS = count()


class UserCatalog:
    def __init__(
        self,
        upstreams: Iterable[ServerCatalog],
        permitted_part: Callable[[ServerCatalog], ServerCatalog | None],
        usefulness: Usefulness | None = None,
    ) -> None:
        self.usefulness = usefulness or Usefulness({})
        self.serial = next(_SERIALS)
        """A number by which a cache knows this catalogue without keeping it in memory."""
        self.servers: dict[str, ServerCatalog] = {}
        """The user's servers by configured name, in prefix order, each with only what the user may use."""
        self._all = {upstream.prefix: upstream for upstream in upstreams}
        for _, upstream in sorted(self._all.items()):
            if permitted := permitted_part(upstream):
                self.servers[upstream.server] = permitted
        self.by_prefix = {upstream.prefix: upstream for upstream in self.servers.values()}

    @property
    def tools(self) -> dict[str, Tool]:
        """The user's tools by exposed name. This is built anew each time: `tool` is for looking one up."""
        return {tool.name: tool for upstream in self.servers.values() for tool in upstream.tools.as_list()}

    def find_server(self, name: str) -> ServerCatalog | None:
        """Find one of the user's servers by its configured name or its prefix."""
        return self.servers.get(name) or self.by_prefix.get(name)

    def server_behind(self, exposed_name: str) -> ServerCatalog | None:
        prefix, separator, _ = exposed_name.partition(SEPARATOR)
        return self.by_prefix.get(prefix) if separator else None

    def tool(self, name: str) -> Tool | None:
        """Find one of the user's tools by its exposed name, shortened or not."""
        return _tool_of(self.server_behind(name), name)

    def withheld_server(self, name: str) -> str | None:
        """Find a server by name or prefix even if it is hidden from the user, to audit the refusal."""
        return next((each.server for each in self._all.values() if name in (each.server, each.prefix)), None)

    def withheld_tool(self, name: str) -> Tool | None:
        """Find a tool even if it is hidden from the user, to audit the refusal under its real name."""
        return _tool_of(self._all.get(name.partition(SEPARATOR)[0]), name)

    @property
    def app_tools(self) -> list[Tools]:
        """The tools that Apps' views may call, for each server that has Apps."""
        return [each.tools.only(each.tools.table.for_app) for each in self.servers.values() if each.has_apps]

    def app_tools_named(self, original: str) -> list[Tool]:
        """Find those by their unprefixed name, which is the only name that a view knows."""
        return [tools[original] for tools in self.app_tools if original in tools]

    def prompt(self, name: str) -> tuple[ServerCatalog, str] | None:
        upstream = self.server_behind(name)
        names = upstream.prompt_names if upstream else {}
        unshortened = name.partition(SEPARATOR)[2]
        original = next((own for own, exposed in names.items() if exposed == name), unshortened)
        return (upstream, original) if upstream and original in names else None

    def resource_owners(self, uri: str) -> list[tuple[ServerCatalog, str]]:
        """Return each server that `uri` can mean, with its own URI for it. More than one is ambiguous."""
        prefix, original = uris.split(uri) or ("", "")
        named = self.by_prefix.get(prefix)
        if named and (named.lists(original) or not uri.startswith("ui:")):
            return [(named, original)]
        # `ui://x/main` can also be the original URI of any server's view, even if a server is called x.
        candidates = [each for each in self.servers.values() if each.has_resources or each.has_apps]
        if owners := [(upstream, uri) for upstream in candidates if upstream.lists(uri)]:
            return owners
        if named:
            return [(named, original)]
        if uri.startswith("toolbooth:"):
            return []
        # A built-in server has no resources beyond those that it lists.
        candidates = [upstream for upstream in candidates if not is_built_in(upstream.config)]
        likely = [upstream for upstream in candidates if upstream.uses_scheme_of(uri)]
        return [(upstream, uri) for upstream in likely or (candidates if len(candidates) == 1 else [])]


def _tool_of(upstream: ServerCatalog | None, name: str) -> Tool | None:
    if upstream is None:
        return None
    return upstream.tools.exposed_as(name) or upstream.tools.get(name.partition(SEPARATOR)[2])
