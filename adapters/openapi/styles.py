"""Writes a value in one of OpenAPI's styles."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import quote

from adapters.openapi.operations import BadArgument, Style
from adapters.protocol import jsonrpc

Escape = Callable[[str], str]

in_url: Escape = partial(quote, safe="")
in_cookie: Escape = partial(quote, safe="!#$&'()*+/:<=>?@[]^`{|}")

MAX_NAME_LENGTH = 256

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def _with_reserved(text: str) -> str:
    """Escape for `allowReserved`. Whatever would end the value or change it is still escaped: & ; # and +."""
    return re.sub("%25(?=[0-9A-Fa-f]{2})", "%", quote(text, safe=":/?@!$'()*,=[]"))


def text_of(value: object) -> str:
    """A string as it is, null as nothing, and any other value as JSON."""
    return value if isinstance(value, str) else "" if value is None else jsonrpc.encode(value).decode()


def with_integers(value: object, is_integer: bool) -> object:
    """Make 5 of 5.0, which Gemini sends and JSON Schema allows. A server that parses text refuses it.

    The types of an object's members are not kept, so any may be an integer. As a number, 5 is still right.
    """
    if isinstance(value, list):
        return [with_integers(item, is_integer) for item in value]
    if isinstance(value, dict):
        return {key: with_integers(member, True) for key, member in value.items()}
    if is_integer and isinstance(value, float) and value.is_integer() and abs(value) < 2**64:
        return int(value)
    return value


def short(name: str) -> str:
    """Check a name that comes from an argument. It can be written once for each item of a list."""
    if len(name) > MAX_NAME_LENGTH:
        raise BadArgument(f"The name {name!r:.40} is over the limit of {MAX_NAME_LENGTH} characters.")
    return name


def _flattened(value: object, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        value = [each for pair in value.items() if pair[1] is not None for each in pair]
    return [escape(text_of(each)) for each in (value if isinstance(value, list) else [value])]


def expanded(name: str, value: object, style: Style, escape: Escape) -> str:
    """The text of a value in a path or a header."""
    if style.name == "json":
        return escape(jsonrpc.encode(value).decode())
    if style.name == "matrix":
        each = pairs(name, value, Style("form", style.explode), escape)
        return "".join(f";{escape(key)}={text}" if text else f";{escape(key)}" for key, text in each)
    items = _flattened(value, escape)
    if style.explode and isinstance(value, dict):
        items = [f"{key}={text}" for key, text in zip(items[::2], items[1::2], strict=True)]
    if style.name == "label":
        return "." + ("." if style.explode else ",").join(items)
    return ",".join(items)


def delimiter_of(style: Style) -> str:
    return _DELIMITERS.get(style.name, ",")


def pairs(name: str, value: object, style: Style, escape: Escape = in_url) -> list[tuple[str, str]]:
    """The names and texts of a value in a query, a form or cookies. Only the texts are escaped."""
    delimiter = escape(delimiter_of(style)).replace("%2C", ",")
    escape = _with_reserved if style.allow_reserved and escape is in_url else escape
    if style.name == "json":
        return [(name, escape(jsonrpc.encode(value).decode()))]
    if style.name == "deepObject":
        return [(key, escape(text_of(leaf))) for key, leaf in _leaves(name, value)]
    if not style.explode:
        return [(name, delimiter.join(items))] if (items := _flattened(value, escape)) else []
    members = value.items() if isinstance(value, dict) else [(name, value)]
    return [
        (short(key), escape(text_of(item)))
        for key, member in members
        for item in (member if isinstance(member, list) else [member])
        if item is not None
    ]


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    """OpenAPI defines one level, `a[b]`. Below that, this is what Rails, PHP and Stripe read."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(short(f"{name}[{key}]"), member)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _leaves(short(f"{name}[{position if isinstance(item, dict | list) else ''}]"), item)
    elif value is not None:
        yield name, value


def as_query(named_texts: list[tuple[str, str]]) -> str:
    return "&".join(f"{in_url(name)}={text}" for name, text in named_texts)
