"""What one user sees of the catalogue, and how names and URIs lead to their server."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from gateway.access.policy import ANY_TOOL
from gateway.catalog import uris
from gateway.catalog.listing import NEEDS_AUTH, UpstreamListing
from gateway.catalog.server_catalog import ServerCatalog, Tool
from gateway.config.built_in import is_built_in
from gateway.upstream.names import SEPARATOR

Permits = Callable[[str, str | None, bool], bool]
"""`policy.permits` for one user: it takes the server, the tool and whether that is read-only."""


class UserCatalog:
    def __init__(self, upstreams: Iterable[ServerCatalog], permits: Permits) -> None:
        self.servers: dict[str, ServerCatalog] = {}
        """The user's servers by configured name, in prefix order, each with only what the user may use."""
        self._all = {upstream.prefix: upstream for upstream in upstreams}
        for _, upstream in sorted(self._all.items()):
            if permitted := _permitted_part(upstream, permits):
                self.servers[upstream.server] = permitted
        self.by_prefix = {upstream.prefix: upstream for upstream in self.servers.values()}

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """The user's tools by exposed name, sorted."""
        tools = (tool for upstream in self.servers.values() for tool in upstream.tools.values())
        return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}

    def find_server(self, name: str) -> ServerCatalog | None:
        """Find one of the user's servers by its configured name or its prefix."""
        return self.servers.get(name) or self.by_prefix.get(name)

    def server_behind(self, exposed_name: str) -> ServerCatalog | None:
        prefix, separator, _ = exposed_name.partition(SEPARATOR)
        return self.by_prefix.get(prefix) if separator else None

    def tool(self, name: str) -> Tool | None:
        """Find one of the user's tools by its exposed name, shortened or not."""
        if tool := self.tools.get(name):
            return tool
        upstream = self.server_behind(name)
        return upstream.tools.get(name.partition(SEPARATOR)[2]) if upstream else None

    def withheld_server(self, name: str) -> str | None:
        """Find a server by name or prefix even if it is hidden from the user, to audit the refusal."""
        return next((each.server for each in self._all.values() if name in (each.server, each.prefix)), None)

    def withheld_tool(self, name: str) -> Tool | None:
        """Find a tool even if it is hidden from the user, to audit the refusal under its real name."""
        prefix, _, original = name.partition(SEPARATOR)
        tools = self._all[prefix].tools if prefix in self._all else {}
        return tools.get(original) or next((tool for tool in tools.values() if tool.name == name), None)

    @cached_property
    def app_tools(self) -> dict[str, list[Tool]]:
        """The tools that Apps' views may call, by unprefixed name, which is the only name a view knows."""
        by_name: dict[str, list[Tool]] = {}
        for tool in self.tools.values():
            if tool.for_app and self.servers[tool.server].has_apps:
                by_name.setdefault(tool.original, []).append(tool)
        return by_name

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


def _permitted_part(upstream: ServerCatalog, permits: Permits) -> ServerCatalog | None:
    server = upstream.server
    if upstream.listing.needs_auth:
        may_connect = permits(server, ANY_TOOL, True)
        return replace(upstream, listing=NEEDS_AUTH, prompt_names={}) if may_connect else None
    tools = {name: tool for name, tool in upstream.tools.items() if permits(server, name, tool.read_only)}
    if permits(server, None, True):
        return upstream if len(tools) == len(upstream.tools) else replace(upstream, tools=tools)
    only_tools = UpstreamListing({"tools": {}}, upstream.listing.instructions)
    return replace(upstream, tools=tools, listing=only_tools, prompt_names={}) if tools else None
