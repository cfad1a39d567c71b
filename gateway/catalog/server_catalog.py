"""One server's listing under the gateway's names."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from gateway.access.policy import ANY_TOOL, ServerAccess
from gateway.catalog.annotations import says_read_only
from gateway.catalog.listing import NEEDS_AUTH, UpstreamListing
from gateway.catalog.tools import Tool, Tools, ToolTable
from gateway.config import ServerConfig
from gateway.upstream import names


class Offers:
    """A listing's prompts and resources. Everybody who may use them shares this, and what it has computed."""

    def __init__(self, prefix: str, listing: UpstreamListing, max_name_length: int) -> None:
        self._prefix, self._listing, self._max_name_length = prefix, listing, max_name_length
        self.listed: dict[tuple[str, bool], list[tuple[str, bytes]]] = {}
        """The entries that `lists` has written, by the kind of list and whether it has prefixes."""

    @cached_property
    def prompt_names(self) -> dict[str, str]:
        originals = [prompt["name"] for prompt in self._listing.prompts]
        return names.exposed_names(self._prefix, originals, self._max_name_length)

    @cached_property
    def uris(self) -> frozenset[str]:
        # A completion names a template by its own text.
        templates = (template["uriTemplate"] for template in self._listing.templates)
        return frozenset((*templates, *(resource["uri"] for resource in self._listing.resources)))

    @cached_property
    def schemes(self) -> frozenset[str]:
        return _schemes(self.uris)

    @cached_property
    def templates(self) -> list[UriTemplate]:
        parsed = (_parse_template(template["uriTemplate"]) for template in self._listing.templates)
        return [template for template in parsed if template]


class Part(NamedTuple):
    """What somebody may use of a server."""

    rows: int
    """The tools, as rows of its table."""
    has_offers: bool
    """Whether its prompts and resources are included."""


@dataclass(frozen=True, eq=False)
class ServerCatalog:
    server: str
    prefix: str
    config: ServerConfig
    listing: UpstreamListing
    """What the server lists. Of its tools and instructions, clients get the next two fields."""
    tools: Tools
    instructions: str
    offers: Offers
    _parts: dict[Part, "ServerCatalog"] = field(default_factory=dict, init=False, repr=False)

    @property
    def prompt_names(self) -> dict[str, str]:
        """The prompts' exposed names, by the server's own names for them."""
        return self.offers.prompt_names

    def pending_mark(self, tool: Tool) -> str | None:
        """Say so if the server calls the tool read-only, and only the review of that is pending."""
        is_claimed = any(
            each["name"] == tool.original and says_read_only(each) for each in self.listing.tools
        )
        if tool.read_only or not is_claimed or (tool.rules and tool.rules.read_only is False):
            return None
        command = shlex.join(["toolbooth", "review", tool.server, "--accept"])
        return f"Its server has newly marked it read-only, which counts once an admin runs: {command}"

    @property
    def has_resources(self) -> bool:
        return "resources" in self.listing.capabilities

    @property
    def model_tools(self) -> list[Tool]:
        return self.tools.for_model.as_list()

    @property
    def has_apps(self) -> bool:
        return bool(self._views)

    @cached_property
    def _views(self) -> frozenset[str]:
        """The URIs of the Apps' views, which need not be in resources/list."""
        tools = self.tools.only(self.tools.table.with_view).as_list()
        return frozenset(tool.view_uri for tool in tools if tool.view_uri)

    def lists(self, uri: str) -> bool:
        is_listed = uri in self._views or uri in self.offers.uris
        return is_listed or any(template.match(uri) is not None for template in self.offers.templates)

    def uses_scheme_of(self, uri: str) -> bool:
        scheme = uri.partition(":")[0]
        return scheme in self.offers.schemes or scheme in _schemes(self._views)

    def part_for(self, access: ServerAccess) -> Part | None:
        """Return what `access` permits of this server, or None if the server is hidden altogether."""
        if self.listing.needs_auth:
            return Part(0, has_offers=False) if access.permits(ANY_TOOL) else None
        table = self.tools.table
        part = Part(access.among(table.matching, table.read_only), access.permits(None))
        return part if any(part) else None

    def narrowed(self, part: Part) -> "ServerCatalog":
        """Return the catalogue of a part. Everybody with that part gets one object, whatever their rules."""
        if part == (self.tools.rows, True):
            return self
        if part not in self._parts:
            listing, offers = self.listing, self.offers
            if not part.has_offers:
                only_tools = UpstreamListing({"tools": {}}, tools=listing.tools)
                listing, offers = NEEDS_AUTH if listing.needs_auth else only_tools, _NO_OFFERS
            tools = self.tools.only(part.rows)
            self._parts[part] = replace(self, listing=listing, tools=tools, offers=offers)
        return self._parts[part]


_NO_OFFERS = Offers("", UpstreamListing(), 0)


def _schemes(uris: Iterable[str]) -> frozenset[str]:
    return frozenset(uri.partition(":")[0] for uri in uris if ":" in uri)


def _parse_template(text: str) -> UriTemplate | None:
    try:
        return UriTemplate.parse(text)
    except InvalidUriTemplate:
        return None


def make_server_catalog(
    table: ToolTable, config: ServerConfig, listing: UpstreamListing, instructions: str | None = None
) -> ServerCatalog:
    """`table` holds the listing's tools. `instructions` take the place of its own."""
    server, prefix = table.settings.server, table.settings.prefix
    offers = Offers(prefix, listing, table.settings.max_name_length)
    served = listing.instructions if instructions is None else instructions
    return ServerCatalog(server, prefix, config, listing, Tools(table, table.every), served, offers)
