"""Makes a tool of each operation in a document, or says why it cannot."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from adapters.openapi.operations import READ_METHODS, Found, LeftOut, Operation, Record, Refused, Served, Site
from adapters.openapi.reading import responses
from adapters.openapi.reading.document import (
    METHODS,
    BadDocument,
    Document,
    Names,
    Unservable,
    flag_at,
    list_at,
    text_at,
)
from adapters.openapi.reading.inputs import Inputs
from adapters.openapi.reading.parsing import parse
from adapters.openapi.reading.servers import Servers
from adapters.openapi.routes import VARIABLE, has_dot_segment
from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.mcp import RETURNS_KEY

MAX_OPERATIONS = 20_000
MAX_TOOL_BYTES = 1 << 20
MAX_TOOLS_BYTES = 64 << 20

_LONGEST_TITLE = 120
_NEW_IN_3_2 = ("query", "additionalOperations")
_ROUTERS_VARIABLE = re.compile(r"(?<=/):(\w+)|<(?:\w+:)?(\w+)>|\{[+*]?(\w+)(?:[+*]|:[^{}/]*)?\}")
_HINTS = {
    **{method: {"readOnlyHint": True} for method in READ_METHODS},
    "PUT": {"readOnlyHint": False, "idempotentHint": True},
    "DELETE": {"readOnlyHint": False, "idempotentHint": True, "destructiveHint": True},
}
_SPLIT_IT = "which is the limit; keep only the paths that are needed"


def records_of(data: bytes, site: Site) -> Iterator[Record]:
    """Read a document. If the last record is `Refused`, the others do not count."""
    try:
        yield from _Tools(parse(data), site).records()
    except BadDocument as error:
        yield Refused(str(error))


class _Tools:
    def __init__(self, document: Document, site: Site) -> None:
        self._document, self._names = document, Names()
        self._servers, self._inputs = Servers(document, site), Inputs(document, site)
        try:
            self._paths = document.resolved(document.root.get("paths"))
        except Unservable as error:
            raise BadDocument(f'has no "paths" to read: {error}') from None
        items = map(object_at, self._paths.values())
        self._ids = {_id_of(object_at(each)) for item in items for each in item.values()}

    def records(self) -> Iterator[Record]:
        yield Found(self._servers.origin)
        size = 0
        for number, record in enumerate(self._each_operation(), start=1):
            size += len(record.definition) if isinstance(record, Served) else 0
            if number > MAX_OPERATIONS:
                raise BadDocument(f"has more than {MAX_OPERATIONS:,} operations, {_SPLIT_IT}")
            if size > MAX_TOOLS_BYTES:
                raise BadDocument(f"makes more than {MAX_TOOLS_BYTES >> 20} MiB of definitions, {_SPLIT_IT}")
            yield record

    def _each_operation(self) -> Iterator[Served | LeftOut]:
        for path, written in self._paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = self._document.resolved(written)
            except Unservable as error:
                yield LeftOut("*", self._servers.path + path, str(error))
                continue
            methods = [key for key in item if key.lower() in METHODS]
            if not methods and not path.startswith("/"):
                yield LeftOut("*", path, 'its path must begin with "/"; check the indentation')
            for key in filter(item.get, _NEW_IN_3_2):
                yield LeftOut(key, self._servers.path + path, "the methods of OpenAPI 3.2 are not supported")
            for method in methods:
                try:
                    yield self._served(method.upper(), path, item, self._document.resolved(item[method]))
                except Unservable as error:
                    yield LeftOut(method.upper(), self._servers.path + path, str(error))

    def _served(self, method: str, written_path: str, item: JsonObject, described: JsonObject) -> Served:
        name = self._name(method, written_path, described)  # first, so that mending one renames no other
        if method == "TRACE":
            raise Unservable("TRACE would send the credentials back")
        prefix = self._servers.path_for(list_at(described, "servers") or list_at(item, "servers"))
        declared = list(map(self._document.resolved, [*_parameters_of(item), *_parameters_of(described)]))
        path, query = _path_and_query(_with_plain_variables(written_path, declared))
        parameters, body, schema = self._inputs.of(path, declared, described.get("requestBody"))
        content = responses.successful_content(self._document, described)
        definition = {
            "name": name,
            "description": _description(described, item) or f"{method} {path}",
            "inputSchema": schema,
            "annotations": _HINTS.get(method, {"readOnlyHint": False}),
        }
        if 0 < len(summary := text_at(described, "summary")) <= _LONGEST_TITLE:
            definition["title"] = summary  # without it, search takes long descriptions for poor matches
        if outline := responses.outline(self._document, content):
            definition["_meta"] = {RETURNS_KEY: outline}
        if len(encoded := jsonrpc.raw(definition)) > MAX_TOOL_BYTES:
            raise Unservable(f"its definition is over the limit of {MAX_TOOL_BYTES >> 20} MiB")
        accept = responses.accept_for(content)
        return Served(Operation(name, method, prefix + path, accept, parameters, body, query), encoded)

    def _name(self, method: str, path: str, described: JsonObject) -> str:
        by_path = "_".join([method.lower(), *re.findall(r"[^\W_]+", path)])
        if own := _id_of(described):
            return self._names.unique(f"{own}_{by_path}" if own in self._names else own)
        # An id keeps its name wherever it stands, since the operator's rules go by it.
        return self._names.unique(f"{by_path}_2" if by_path in self._ids else by_path)


def _id_of(described: JsonObject) -> str:
    return " ".join(str(described.get("operationId") or "").split())


def _parameters_of(holder: JsonObject) -> list[object]:
    if not isinstance(declared := holder.get("parameters") or [], list):
        raise Unservable('its "parameters" is not a list; make each parameter an item of one')
    return declared


def _with_plain_variables(path: str, declared: list[JsonObject]) -> str:
    """Generators leave their router's syntax, such as `:id`, `<int:id>` or `{proxy+}`, around a parameter."""
    names = {text_at(each, "name") for each in declared if text_at(each, "in").lower() == "path"}

    def plain(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        return f"{{{name}}}" if name in names and found[0][1:-1] not in names else found[0]

    return _ROUTERS_VARIABLE.sub(plain, path)


def _path_and_query(written: str) -> tuple[str, str]:
    """Some documents tell operations of one path apart by a query, or by a fragment that is not sent."""
    path, _, query = written.partition("#")[0].partition("?")
    if not path.startswith("/") or has_dot_segment(path):
        raise Unservable('its path must begin with "/", and have no "." or ".."')
    if re.search("[{}]", VARIABLE.sub("", path) + query):
        raise Unservable("its path has braces that are not around a path parameter")
    pieces = VARIABLE.split(path)  # text and variables by turns
    encoded = (f"{{{each}}}" if at % 2 else quote(each, "/%:@!$&'()*+,;=") for at, each in enumerate(pieces))
    return "".join(encoded), quote(query, "%&=/:,+")


def _description(described: JsonObject, item: JsonObject) -> str:
    summary, details = text_at(described, "summary"), text_at(described, "description")
    if not summary and not details:
        summary, details = text_at(item, "summary"), text_at(item, "description")
    texts = [details] if details.startswith(summary) else [summary, details]
    return "\n\n".join(filter(None, [*texts, "Deprecated." * (flag_at(described, "deprecated"))]))
