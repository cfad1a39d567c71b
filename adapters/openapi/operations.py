"""What is kept of a document: all that it takes to make the requests, as plain data."""

from typing import Literal

from msgspec import Raw, Struct

MAX_DOCUMENT_BYTES = 64 << 20
BODY = "body"
"""The argument that holds the request body."""
READ_METHODS = ("GET", "HEAD")

Location = Literal["path", "query", "header", "cookie"]


class BadArgument(Exception):
    """No request can be made from the arguments. The text tells the model what to change."""


class Site(Struct, frozen=True):
    """What the operator's settings mean for a document."""

    url: str | None = None
    """The API's address, which replaces the document's server."""
    document_url: str | None = None
    """Where the document came from, unless it is a file."""
    supplied: frozenset[tuple[Location, str]] = frozenset()
    """The parameters that the settings give a value, so that no argument may. Headers are in lower case."""


class Style(Struct, frozen=True, omit_defaults=True):
    """How a value is written. `name` is one of OpenAPI's styles, or "json"."""

    name: str
    explode: bool = False
    allow_reserved: bool = False


class Parameter(Struct, frozen=True, omit_defaults=True):
    argument: str
    name: str
    location: Location
    style: Style
    required: bool = False
    default: str | None = None
    """The JSON to send if a required parameter is left out."""
    is_integer: bool = False
    """Whether its numbers, or those of its items, can only be integers."""
    is_boolean: bool = False
    is_list: bool = False
    may_be_empty: bool = False
    """Whether a path parameter stands for any number of segments, as a file's path does in GitHub's API."""


class Field(Struct, frozen=True, omit_defaults=True):
    """What the document says about one field of a form."""

    style: Style | None = None
    content_type: str | None = None
    is_file: bool = False
    is_integer: bool = False
    may_be_file: bool = False
    """Whether it has no type. OpenAPI 3.1 writes a file so, and authors also mean any value by it."""


class Body(Struct, frozen=True, omit_defaults=True):
    kind: Literal["json", "form", "multipart", "raw"]
    content_type: str
    required: bool = False
    fields: dict[str, Field] = {}


class Operation(Struct, frozen=True, omit_defaults=True):
    name: str
    method: str
    path: str
    """The template of the whole path, which begins with that of the server."""
    accept: str
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    query: str = ""
    """A query that the document has written into the path."""


class Served(Struct, tag=True):
    operation: Operation
    definition: Raw


class LeftOut(Struct, tag=True):
    method: str
    path: str
    reason: str


class Found(Struct, tag=True):
    """The API's scheme, host and port. This is a document's first record."""

    origin: str


class Refused(Struct, tag=True):
    """The whole document cannot be used. `reason` is a clause that follows "its document"."""

    reason: str


Record = Found | Served | LeftOut | Refused
"""One line of what the reading process writes."""


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    endings = ("json", "jsonl", "/xml", "+xml", "yaml", "javascript", "urlencoded", "graphql", "/sql", "/csv")
    return name.startswith("text/") or name.endswith(endings)
