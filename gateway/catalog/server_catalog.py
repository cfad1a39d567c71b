"""One server's listing under the gateway's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mcp.shared.inbound import x_mcp_header_map
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.access.policy import matches
from gateway.catalog import uris
from gateway.catalog.listing import UpstreamListing
from gateway.catalog.schemas.arguments import validator_for_upstream
from gateway.catalog.schemas.validation import Validator
from gateway.config import ServerConfig
from gateway.upstream import names


@dataclass(frozen=True, eq=False)
class Tool:
    server: str
    prefix: str
    name: str
    """The exposed name, `prefix__name`."""
    definition: JsonObject
    """The definition as the server listed it, under the server's own name."""
    read_only: bool

    @property
    def original(self) -> str:
        return str(self.definition["name"])

    @property
    def description(self) -> str:
        return str(self.definition.get("description", ""))

    @property
    def input_schema(self) -> JsonObject:
        return object_at(self.definition, "inputSchema")

    @cached_property
    def view_uri(self) -> str | None:
        return uris.view_uri(object_at(self.definition, "_meta"))

    @cached_property
    def for_model(self) -> bool:
        return self._visible_to("model")

    @cached_property
    def for_app(self) -> bool:
        return self._visible_to("app")

    def _visible_to(self, party: str) -> bool:
        visibility = object_at(self.definition, "_meta", "ui").get("visibility")
        return party in visibility if isinstance(visibility, list) else True

    @cached_property
    def exposed(self) -> JsonObject:
        """The definition as the gateway lists it beside other servers' tools."""
        exposed = {**self.definition, "name": self.name}
        if self.view_uri:
            exposed["_meta"] = uris.with_exposed_view(self.prefix, self.definition["_meta"])
        return exposed

    @cached_property
    def validator(self) -> Validator | None:
        return validator_for_upstream(self.input_schema)

    @cached_property
    def header_marks(self) -> dict[tuple[str, ...], str]:
        """The arguments that the modern era repeats in `Mcp-Param-*` headers."""
        return x_mcp_header_map(self.input_schema)


@dataclass(frozen=True, eq=False)
class ServerCatalog:
    server: str
    prefix: str
    config: ServerConfig
    listing: UpstreamListing
    tools: Mapping[str, Tool]
    """The tools, by the server's own names for them."""
    prompt_names: Mapping[str, str]
    """The prompts' exposed names, by the server's own names for them."""

    @property
    def has_resources(self) -> bool:
        return "resources" in self.listing.capabilities

    @cached_property
    def model_tools(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if tool.for_model]

    @cached_property
    def has_apps(self) -> bool:
        return any(tool.view_uri for tool in self.tools.values())

    @cached_property
    def _uris(self) -> frozenset[str]:
        # An App's view need not be in resources/list, and a completion names a template by its own text.
        views = (tool.view_uri for tool in self.tools.values() if tool.view_uri)
        templates = (template["uriTemplate"] for template in self.listing.templates)
        return frozenset((*views, *templates, *(resource["uri"] for resource in self.listing.resources)))

    @cached_property
    def _templates(self) -> list[UriTemplate]:
        parsed = (_parse_template(template["uriTemplate"]) for template in self.listing.templates)
        return [template for template in parsed if template]

    def lists(self, uri: str) -> bool:
        return uri in self._uris or any(template.match(uri) is not None for template in self._templates)

    def uses_scheme_of(self, uri: str) -> bool:
        scheme = uri.partition(":")[0] + ":"
        return any(known.startswith(scheme) for known in self._uris)


def _parse_template(text: str) -> UriTemplate | None:
    try:
        return UriTemplate.parse(text)
    except InvalidUriTemplate:
        return None


def make_server_catalog(
    server: str, prefix: str, config: ServerConfig, listing: UpstreamListing, max_length: int
) -> ServerCatalog:
    definitions = {definition["name"]: definition for definition in listing.tools}
    exposed = names.exposed_names(prefix, definitions, max_length)
    tools = {
        original: Tool(server, prefix, exposed[original], definition, _is_read_only(definition, config))
        for original, definition in definitions.items()
    }
    prompt_names = names.exposed_names(prefix, [prompt["name"] for prompt in listing.prompts], max_length)
    return ServerCatalog(server, prefix, config, listing, tools, prompt_names)


def _is_read_only(definition: JsonObject, config: ServerConfig) -> bool:
    annotated = object_at(definition, "annotations").get("readOnlyHint") is True
    return annotated or matches(definition["name"], config.read_only_tools)
