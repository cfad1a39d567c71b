"""Finds the next page in a `Link` header, and the arguments that lead to it.

The link itself is never requested. The next page is a call like the first, and so passes the same rules.
"""

import re

from aiohttp import ClientResponse
from yarl import URL

from adapters.openapi.operations import Operation, Parameter
from adapters.openapi.styles import delimiter_of
from adapters.protocol.jsonrpc import JsonObject

_INTEGER = re.compile("-?[0-9]{1,100}")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def next_link(response: ClientResponse) -> URL | None:
    try:
        links = response.links.values() if "link" in response.headers else ()
        following = (each for each in links if "next" in str(each.get("rel")).lower().split())
        # Sentry links from its last page too, and marks that link as empty.
        return next((URL(each["url"]) for each in following if each.get("results") != "false"), None)
    except ValueError:
        return None


def changed_arguments(operation: Operation, requested: URL, following: URL) -> JsonObject:
    """The arguments to which the following page's query gives another value."""
    return {
        parameter.argument: value
        for parameter in operation.parameters
        if parameter.location == "query"
        and (value := _value_in(following, parameter)) not in (None, _value_in(requested, parameter))
    }


def _value_in(url: URL, parameter: Parameter) -> object:
    if parameter.style.name == "deepObject":  # as in JSON:API's `page[number]=2`
        member = re.compile(rf"{re.escape(parameter.name)}\[([^\[\]]+)\]")
        return {key[1]: text for name, text in url.query.items() if (key := member.fullmatch(name))} or None
    texts = url.query.getall(parameter.name, [])
    if parameter.is_list and not parameter.style.explode:
        texts = [item for text in texts for item in text.split(delimiter_of(parameter.style))]
    if not (values := [_typed(text, parameter) for text in texts]):
        return None
    return values if parameter.is_list else values[-1]


def _typed(text: str, parameter: Parameter) -> object:
    if parameter.is_boolean:
        return _BOOLEANS.get(text.lower(), text)
    return int(text) if parameter.is_integer and _INTEGER.fullmatch(text) else text
