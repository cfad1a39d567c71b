"""Makes a tool's arguments from an operation's parameters and request body."""

import re
from collections.abc import Iterator
from typing import Literal

from adapters.openapi.operations import (
    BODY,
    Body,
    Field,
    Location,
    Parameter,
    Site,
    Style,
    essence,
    is_json,
    is_text,
)
from adapters.openapi.reading.document import Document, Unservable, flag_at, text_at
from adapters.openapi.reading.responses import json_type_in
from adapters.openapi.reading.schemas import FILE, Schemas, is_binary, types_of
from adapters.openapi.routes import VARIABLE
from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at

_STYLES: dict[Location, tuple[str, ...]] = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
"""The styles that each place allows, the default first. Of parameters of one name, the first keeps it."""

# OpenAPI says to ignore the first three. The others steer the connection, or name another host or method.
_NOT_FOR_ARGUMENTS = re.compile(
    r"accept|content-type|authorization|cookie|host|content-length|content-encoding|accept-encoding|connection"
    r"|transfer-encoding|keep-alive|upgrade|te|trailer|expect|proxy-.*|x-forwarded-host"
    r"|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FORMS: dict[str, Literal["form", "multipart"]] = {
    "application/x-www-form-urlencoded": "form",
    "multipart/form-data": "multipart",
}
_COMBINATORS = ("allOf", "anyOf", "oneOf")


class Inputs:
    """Reads the operations of one document. Its methods raise `Unservable`."""

    def __init__(self, document: Document, site: Site) -> None:
        self._document, self._supplied = document, site.supplied
        self._plain, self._with_files = Schemas(document), Schemas(document, files=True)

    def of(
        self, path: str, declared: list[JsonObject], request_body: object
    ) -> tuple[tuple[Parameter, ...], Body | None, JsonObject]:
        """The operation's parameters, its body, and the schema of its arguments."""
        described = self._document.resolved(request_body)
        body, body_schema = self._body(described) if request_body is not None else (None, None)
        schemas = self._with_files if body and body.kind == "multipart" else self._plain
        properties: JsonObject = {}
        parameters, references = list[Parameter](), list[str]()
        wanted = list(self._wanted(path, declared))
        names = {name for _, name, _ in wanted}
        for location, name, parameter in wanted:
            argument = name
            while argument in properties or (body and argument == BODY) or argument in names - {name}:
                argument = f"{argument}_{location}"
            media_type, media = next(iter(object_at(parameter, "content").items()), ("", parameter))
            written = object_at(media).get("schema")
            properties[argument] = schema = _described(schemas.of_argument(written, references), parameter)
            required = location == "path" or flag_at(parameter, "required")
            default = jsonrpc.encode(schema["default"]).decode() if required and "default" in schema else None
            types = self._types_in(written)
            parameters.append(
                Parameter(
                    argument,
                    name,
                    location,
                    Style("json") if is_json(media_type) else _style(parameter, location),
                    required,
                    default,
                    is_integer=self._holds_integers(written),
                    is_boolean=types - {"array", "null"} == {"boolean"},
                    is_list="array" in types,
                    may_be_empty=flag_at(parameter, "x-multi-segment"),
                )
            )
        needed = [parameter.argument for parameter in parameters if parameter.required]
        if body:
            converted = (
                _raw_schema(body) if body.kind == "raw" else schemas.of_argument(body_schema, references)
            )
            if body.kind == "multipart":
                _offer_files(converted, body)
            properties[BODY] = _described(converted, described)
            needed += [BODY] * body.required
        return tuple(parameters), body, _closed_object(properties, needed, schemas.reachable(references))

    def _wanted(self, path: str, declared: list[JsonObject]) -> Iterator[tuple[Location, str, JsonObject]]:
        """The parameters that arguments fill in. Of two that are the same, the later one counts."""
        # A variable of the path that the document forgot to declare is a string.
        variables = {name: {"schema": {"type": "string"}} for name in VARIABLE.findall(path)}
        found: dict[Location, dict[str, tuple[str, JsonObject]]] = {location: {} for location in _STYLES}
        found["path"] = {name: (name, parameter) for name, parameter in variables.items()}
        for parameter in declared:
            name, location = str(parameter.get("name") or ""), text_at(parameter, "in").lower()
            if not name or location not in _STYLES:
                raise Unservable(f"its parameter {name!r:.60} is not in the path, query, headers or cookies")
            key = name.lower() if location == "header" else name
            if location in ("header", "cookie") and not _TOKEN.fullmatch(name):
                raise Unservable(f"{name!r:.60} cannot be the name of a {location}")
            is_ours = (location, key) in self._supplied or (
                location == "header" and _NOT_FOR_ARGUMENTS.fullmatch(key)
            )
            if not is_ours and (location != "path" or name in variables):
                found[location][key] = name, parameter
        return ((location, *each) for location, by_key in found.items() for each in by_key.values())

    def _body(self, described: JsonObject) -> tuple[Body | None, object]:
        """Choose among the media types: JSON, then a form, then the first. Returns its schema too."""
        content, required = object_at(described, "content"), flag_at(described, "required")
        if not content:
            if required:
                raise Unservable('it requires a body, and names no media type under "content"')
            return None, None
        forms = sorted((name for name in content if essence(name) in _FORMS), key=essence)
        with_files = [
            name for name in forms[::-1] if any(f.is_file for f in self._fields(content[name]).values())
        ]
        name = json_type_in(content) or next(iter([*with_files, *forms, *content]))
        if not (name.isascii() and name.isprintable()):
            raise Unservable(f"{name!r:.60} is not a media type")
        schema = object_at(content[name]).get("schema")
        if (kind := _FORMS.get(essence(name))) and self._may_be_object(schema):
            return Body(kind, name, required, self._fields(content[name])), schema or {"type": "object"}
        is_anything = essence(name) in ("*/*", "application/*") and schema
        if is_json(name) or (is_anything and not is_binary(self._document.resolved(schema))):
            return Body("json", "application/json" if "*" in name else name, required), schema
        if essence(name).startswith("multipart/"):
            raise Unservable(
                f"its body is {essence(name):.60}, and multipart is sent only as form-data with named fields"
            )
        fallback = "text/plain" if is_text(name) else "application/octet-stream"
        return Body("raw", fallback if "*" in name else name, required), None

    def _fields(self, media: object) -> dict[str, Field]:
        parts = self._document.parts(object_at(media).get("schema"), *_COMBINATORS)
        declared = [each for part in parts for each in object_at(part, "properties").items()]
        files = {name for name, schema in declared if any(map(is_binary, self._with_items(schema)))}
        integers = {name for name, schema in declared if self._holds_integers(schema)}
        typed = {name for name, schema in declared if not _is_untyped(_item_of(schema))}
        untyped = {name for name, _ in declared} - typed
        fields = {}
        for name in sorted(files | integers | untyped | object_at(media, "encoding").keys()):
            encoding = object_at(media, "encoding", name)
            has_style = encoding.keys() & {"style", "explode", "allowReserved"}
            content_type = text_at(encoding, "contentType").partition(",")[0]
            is_usable = "/" in content_type and "*" not in content_type and content_type.isprintable()
            style = _style(encoding, "query") if has_style else None
            is_file = name in files or ("/" in content_type and not is_text(content_type))
            may_be_file = name in untyped and not encoding
            fields[name] = Field(
                style, content_type if is_usable else None, is_file, name in integers, may_be_file
            )
        return fields

    def _may_be_object(self, schema: object) -> bool:
        types = {name for part in self._document.parts(schema, *_COMBINATORS) for name in types_of(part)}
        return not types or "object" in types

    def _holds_integers(self, schema: object) -> bool:
        return self._types_in(schema) & {"integer", "number"} == {"integer"}

    def _types_in(self, schema: object) -> set[str]:
        return {name for part in self._with_items(schema) for name in types_of(part)}

    def _with_items(self, schema: object) -> list[JsonObject]:
        """The schemas that describe a value, or the items of a list."""
        parts = list(self._document.parts(schema, *_COMBINATORS))
        items = (each for part in parts for each in self._document.parts(part.get("items"), *_COMBINATORS))
        return [*parts, *items]


def _closed_object(properties: JsonObject, required: list[str], defs: JsonObject) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        **({"required": required} if required else {}),
        "additionalProperties": False,
        **({"$defs": defs} if defs else {}),
    }


def _style(parameter: JsonObject, location: Location) -> Style:
    name = text_at(parameter, "style") or _STYLES[location][0]
    if name not in _STYLES[location]:
        raise Unservable(f"the style {name!r:.40} is not one for a {location} parameter")
    explode = flag_at(parameter, "explode", default=name == "form")
    return Style(name, explode, location == "query" and flag_at(parameter, "allowReserved"))


def _item_of(schema: object) -> JsonObject:
    """The schema of a list's items, or else the schema itself."""
    return object_at(schema, "items") if "array" in types_of(object_at(schema)) else object_at(schema)


def _is_untyped(schema: JsonObject) -> bool:
    return schema.keys() <= {"title", "description"}


def _offer_files(schema: JsonObject, body: Body) -> None:
    """Tell a model how to give bytes for the parts that take a file although their schemas do not say so."""
    for name, part in object_at(schema, "properties").items():
        item, field = _item_of(part), body.fields.get(name, Field())
        if field.may_be_file:
            item |= _described({"description": 'For a file, give {"base64": ..., "filename": ...}.'}, item)
        elif field.is_file and _is_untyped({k: v for k, v in item.items() if (k, v) != ("type", "string")}):
            item.pop("type", None)
            item |= FILE


def _raw_schema(body: Body) -> JsonObject:
    sent_as = {"description": f"Sent as {body.content_type}."}
    return {"type": "string", **sent_as} if is_text(body.content_type) else {**FILE, **sent_as}


def _described(schema: JsonObject, holder: JsonObject) -> JsonObject:
    """Add to a schema what its parameter or request body says about it."""
    texts = dict.fromkeys(filter(None, (text_at(holder, "description"), text_at(schema, "description"))))
    description = {"description": "\n".join(texts)} if texts else {}
    return {**schema, **description, **({"deprecated": True} if flag_at(holder, "deprecated") else {})}
