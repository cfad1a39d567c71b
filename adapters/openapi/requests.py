"""Makes the HTTP request for a call. An argument fills in its own place, and can reach no other."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from msgspec import Raw

from adapters.openapi import bodies, styles
from adapters.openapi.api import Api
from adapters.openapi.operations import BODY, READ_METHODS, BadArgument, Location, Operation, Parameter
from adapters.openapi.routes import VARIABLE, has_dot_segment
from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result

MAX_PARAMETER_BYTES = 64 << 10

_NULL = Raw(b"null")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Request:
    """Its path, query and cookies are escaped already."""

    method: str
    path: str
    query: str
    headers: dict[str, str]
    cookies: list[str]
    body: bytes | None


def request_for(api: Api, operation: Operation, arguments: Result) -> Request:
    """Raises `BadArgument`."""
    known = [*(parameter.argument for parameter in operation.parameters), *[BODY] * bool(operation.body)]
    if unknown := sorted(arguments.keys() - known):
        raise BadArgument(f"There is no argument {unknown[0]!r:.60}. It takes: {', '.join(known) or 'none'}.")
    in_path, headers = dict[str, str](), dict[str, str]()
    named: dict[Location, list[tuple[str, str]]] = {"query": [], "cookie": []}
    for parameter in operation.parameters:
        if (value := _value_of(parameter, arguments)) is None:
            continue
        if parameter.location == "path":
            is_root = value == "" and parameter.may_be_empty and operation.method in READ_METHODS
            in_path[parameter.name] = "" if is_root else _in_path(parameter, value)
        elif parameter.location == "header":
            headers[parameter.name] = _in_header(parameter, value)
        else:
            named[parameter.location] += _pairs(api, operation, parameter, value)
    data = None
    if body := operation.body:
        given = arguments.get(BODY)
        if given is not None and (given != _NULL or body.required):
            headers["Content-Type"], data = bodies.written(body, given)
        elif body.required:
            raise BadArgument(f'"{BODY}" is required.')
    path = VARIABLE.sub(lambda variable: in_path[variable[1]], operation.path)
    if in_path and has_dot_segment(path):
        raise BadArgument('These values make a path that has "." or ".." as a segment.')
    if in_path and (rival := api.routes.rival(operation.method, operation.path, path)):
        raise BadArgument(f"These values make the path of another operation, {rival}.")
    query = "&".join(filter(None, (operation.query, styles.as_query(named["query"]))))
    cookies = [f"{styles.in_cookie(name).replace('=', '%3D')}={text}" for name, text in named["cookie"]]
    return Request(operation.method, path, query, headers, cookies, data)


def _value_of(parameter: Parameter, arguments: Result) -> object:
    """The value to send, or None to send nothing."""
    given = arguments.get(parameter.argument, _NULL)
    if len(given) > MAX_PARAMETER_BYTES:
        raise BadArgument(f'"{parameter.argument}" is over the limit of {MAX_PARAMETER_BYTES >> 10} KiB.')
    if given == _NULL and parameter.default:
        given = Raw(parameter.default)
    if given == _NULL and parameter.required:
        if parameter.location == "path" or parameter.argument not in arguments:
            raise BadArgument(f'"{parameter.argument}" is required.')
        return ""
    return styles.with_integers(jsonrpc.decode(given), parameter.is_integer)


def _in_path(parameter: Parameter, value: object) -> str:
    text = styles.expanded(parameter.name, value, parameter.style, styles.in_url)
    if has_dot_segment(text) or not unquote(text).strip("/\\"):
        raise BadArgument(
            f'"{parameter.argument}" is part of a path, so it cannot be empty or have "." or "..".'
        )
    return text


def _in_header(parameter: Parameter, value: object) -> str:
    text = styles.expanded(parameter.name, value, parameter.style, str)
    if _CONTROL.search(text):
        raise BadArgument(f'"{parameter.argument}" is a header, so it cannot have a control character.')
    return text


def _pairs(api: Api, operation: Operation, parameter: Parameter, value: object) -> list[tuple[str, str]]:
    """An exploded object's keys become names, and none of them may be another parameter's."""
    location = parameter.location
    escape = styles.in_cookie if location == "cookie" else styles.in_url
    pairs = styles.pairs(parameter.name, value, parameter.style, escape)
    if isinstance(value, dict):
        others = {p.name for p in operation.parameters if p.location == location and p is not parameter}
        others |= {name for place, name in api.site.supplied if place == location}
        others |= {name for name, _ in parse_qsl(operation.query, keep_blank_values=True)} | {"_method"}
        folded = {name.casefold() for name in others}
        for name, _ in pairs:
            if {name.casefold(), name.casefold().partition("[")[0]} & folded - {parameter.name.casefold()}:
                raise BadArgument(
                    f'"{parameter.argument}" cannot set {name!r:.60}, which is another parameter.'
                )
    return pairs
