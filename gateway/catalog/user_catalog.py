"""What one user sees of the catalogue, and how names and URIs lead to their server."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from gateway.access.policy import ANY_TOOL
from gateway.catalog import uris
from gateway.catalog.listing import LOCKED, Listing
from gateway.catalog.names import SEPARATOR
from gateway.catalog.server_catalog import Offer, Tool
from gateway.config.built_in import is_built_in

Permits = Callable[[str, str | None, bool], bool]
"""`policy.permits` for one user: it takes the server, the tool and whether that is read-only."""


class View:
    def __init__(self, offers: Iterable[Offer], permits: Permits) -> None:
        self.offers: dict[str, Offer] = {}
        """By configured name, in the order of their prefixes. They hold only what the user may use."""
        self._unfiltered = {offer.prefix: offer for offer in offers}
        for _, offer in sorted(self._unfiltered.items()):
            if permitted := _permitted_part(offer, permits):
                self.offers[offer.server] = permitted
        self.by_prefix = {offer.prefix: offer for offer in self.offers.values()}

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """By exposed name, sorted."""
        tools = (tool for offer in self.offers.values() for tool in offer.tools.values())
        return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}

    def offer(self, name: str) -> Offer | None:
        """By configured name or by prefix."""
        return self.offers.get(name) or self.by_prefix.get(name)

    def offer_behind(self, exposed_name: str) -> Offer | None:
        prefix, separator, _ = exposed_name.partition(SEPARATOR)
        return self.by_prefix.get(prefix) if separator else None

    def tool(self, name: str) -> Tool | None:
        """By exposed name, or by what that name would be had it not been shortened."""
        if tool := self.tools.get(name):
            return tool
        offer = self.offer_behind(name)
        return offer.tools.get(name.partition(SEPARATOR)[2]) if offer else None

    def withheld_server(self, name: str) -> str | None:
        """Like `withheld_tool`, for the name or prefix of a server."""
        return next((o.server for o in self._unfiltered.values() if name in (o.server, o.prefix)), None)

    def withheld_tool(self, name: str) -> Tool | None:
        """A tool that the user may not see, so that the refusal can be recorded under its real name."""
        prefix, _, original = name.partition(SEPARATOR)
        tools = self._unfiltered[prefix].tools if prefix in self._unfiltered else {}
        return tools.get(original) or next((tool for tool in tools.values() if tool.name == name), None)

    @cached_property
    def app_tools(self) -> dict[str, list[Tool]]:
        """What a view can mean by a bare name. A view knows its server's tools by no other."""
        by_name: dict[str, list[Tool]] = {}
        for tool in self.tools.values():
            if tool.for_app and self.offers[tool.server].has_apps:
                by_name.setdefault(tool.original, []).append(tool)
        return by_name

    def prompt(self, name: str) -> tuple[Offer, str] | None:
        offer = self.offer_behind(name)
        names = offer.prompt_names if offer else {}
        unshortened = name.partition(SEPARATOR)[2]
        originals = [o for o, exposed in names.items() if exposed == name] or [
            o for o in names if o == unshortened
        ]
        return (offer, originals[0]) if offer and originals else None

    def resource_owners(self, uri: str) -> list[tuple[Offer, str]]:
        """The servers that `uri` can mean, each with its own URI for it. Several means it is ambiguous."""
        prefix, original = uris.split(uri) or ("", "")
        named = self.by_prefix.get(prefix)
        if named and (named.lists(original) or not uri.startswith("ui:")):
            return [(named, original)]
        # `ui://x/main` can also be the original URI of a view, whichever server is called x.
        candidates = [offer for offer in self.offers.values() if offer.has_resources or offer.has_apps]
        if listers := [offer for offer in candidates if offer.lists(uri)]:
            return [(offer, uri) for offer in listers]
        if named:
            return [(named, original)]
        if uri.startswith("toolbooth:"):
            return []
        candidates = [offer for offer in candidates if not is_built_in(offer.config)]  # it lists all it has
        likely = [offer for offer in candidates if offer.uses_scheme_of(uri)]
        return [(offer, uri) for offer in likely or (candidates if len(candidates) == 1 else [])]


def _permitted_part(offer: Offer, permits: Permits) -> Offer | None:
    if offer.listing.locked:
        return (
            replace(offer, listing=LOCKED, prompt_names={}) if permits(offer.server, ANY_TOOL, True) else None
        )
    tools = {name: tool for name, tool in offer.tools.items() if permits(offer.server, name, tool.read_only)}
    if permits(offer.server, None, True):
        return offer if len(tools) == len(offer.tools) else replace(offer, tools=tools)
    only_tools = Listing({"tools": {}}, offer.listing.instructions)
    return replace(offer, tools=tools, listing=only_tools, prompt_names={}) if tools else None
