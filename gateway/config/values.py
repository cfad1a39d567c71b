"""Rules for single values, used when a file is read and again once variables are expanded.

Each returns the value in its normal form or raises `ValueError`, with a message that follows the key's
name and does not quote the value.
"""

import ipaddress
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Literal
from urllib.parse import urlsplit

from gateway.config.jsonc import WINDOWS_PATH_FIX

Transport = Literal["stdio", "http", "sse", "ws", "openapi", "auto"]

# More than any setting needs, and small enough for every clock and counter that a setting is passed to.
MAX_NUMBER = 2**40

_SPELLINGS: dict[str, Transport] = {
    **dict.fromkeys(("stdio", "local"), "stdio"),
    **dict.fromkeys(("http", "https", "streamablehttp", "streamable", "httpstream"), "http"),
    **dict.fromkeys(("sse", "httpsse"), "sse"),
    **dict.fromkeys(("ws", "wss", "websocket", "websockets"), "ws"),
    "openapi": "openapi",
    **dict.fromkeys(("auto", "remote", ""), "auto"),
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# "C:\tools\node" is valid JSON, for a tab and a line break.
_MANGLED_WINDOWS_PATH = re.compile(r"(?:^|=)[A-Za-z]:(?:\\[^=\n]*)?[\b\f\n\r\t]")
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?/?")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


def transport_name(value: object) -> Transport:
    name = re.sub(r"[\s_+-]", "", value).lower() if isinstance(value, str) else None
    if name not in _SPELLINGS:
        raise ValueError('is not a known transport. Use "stdio", "http", "sse", "ws" or "openapi".')
    return _SPELLINGS[name]


def transport_for(declared: Transport, url: str | None, spec: str | None = None) -> Transport:
    """The transport of a server with this URL and OpenAPI document, or with a command if it has neither."""
    if spec is not None:
        if declared not in ("openapi", "auto"):
            raise ValueError('does not fit a server with a "spec". Use "openapi".')
        return "openapi"
    if declared == "openapi":
        raise ValueError('needs a "spec". Add the file or the URL of the OpenAPI document.')
    if url is None:
        if declared not in ("stdio", "auto"):
            raise ValueError('needs a "url", but the server has a "command". Remove "type", or give a URL.')
        return "stdio"
    if declared == "stdio":
        raise ValueError('needs a "command", but the server has a "url". Remove "type", or use "http".')
    scheme = url.partition("://")[0].lower()
    if scheme in ("ws", "wss"):
        if declared not in ("ws", "auto"):
            raise ValueError('does not fit a WebSocket URL. Use "ws", or an http:// or https:// URL.')
        return "ws"
    if scheme in ("http", "https") and declared == "ws":
        raise ValueError('does not fit an HTTP URL. Use "http", or a ws:// or wss:// URL.')
    return declared


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"


def secure_url(url: str) -> str:
    """Accept only an address that is safe for credentials: https, or http on loopback."""
    url = web_url(url)
    if url.startswith("http:") and not is_loopback(urlsplit(url).hostname):
        raise ValueError("must start with https://, unless it is a loopback address.")
    return url


def server_url(url: str) -> str:
    return _url(url, ("https", "http", "wss", "ws"))


def web_url(url: str) -> str:
    return _url(url, ("https", "http"))


def document_place(spec: str) -> str:
    """The URL or the path of an OpenAPI document."""
    if not spec.strip():
        raise ValueError("is empty. Name the file or the URL of the OpenAPI document.")
    return web_url(spec) if "://" in spec else file_path(spec)


def public_url(url: str) -> str:
    url = web_url(url)
    if "@" in urlsplit(url).netloc or re.search(r"[?#]|\$\{", url):
        raise ValueError("must be a plain address. Remove any user name, query, fragment or variable.")
    return url.rstrip("/")


def origin(text: str) -> str:
    """An origin as a browser sends it. Desktop apps and extensions have schemes of their own."""
    if "*" in text:
        raise ValueError("cannot have a wildcard. List each origin, like https://chat.example.com.")
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise ValueError("must be a scheme, a host and perhaps a port, like https://chat.example.com.")
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"


def _url(url: str, schemes: tuple[str, ...]) -> str:
    scheme, separator, rest = url.strip().partition("://")
    if not separator or scheme.lower() not in schemes:
        *others, last = (f"{name}://" for name in schemes)
        raise ValueError(f"must start with {', '.join(others)} or {last}.")
    if _CONTROL.search(rest) or re.search(r"\s", rest):
        raise ValueError("has a space or a line break in it. Remove it, or write a space as %20.")
    url = f"{scheme.lower()}://{rest}"
    try:
        parts = urlsplit(url)
        valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("has no valid host and port. Write it like https://example.com:8443/mcp.")
    return url


def file_path(path: str) -> str:
    if _CONTROL.search(path):
        raise ValueError(f"has a control character in it, such as \\t or \\n. {WINDOWS_PATH_FIX}")
    return path


def without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("has a NUL character in it, which no program can be given. Remove it.")
    return text


def process_text(text: str) -> str:
    """Check a child process's argument or environment value, as written in a file."""
    if is_mangled_windows_path(text):
        raise ValueError(f"is a path in which a backslash became a control character. {WINDOWS_PATH_FIX}")
    return without_nul(text)


def is_mangled_windows_path(text: str) -> bool:
    return _MANGLED_WINDOWS_PATH.search(text) is not None


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\s\0]+", name):
        raise ValueError('is not a variable name. Write each one as "NAME": "value".')
    return name


def header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError('is not a header name. Write each one as "Name": "value".')
    return name


def header_value(value: str) -> str:
    if _CONTROL.search(value.replace("\t", " ")):
        raise ValueError("has a line break or another control character in it. Remove it.")
    return value.strip()


def distinct_headers(headers: Mapping[str, str]) -> Mapping[str, str]:
    seen: dict[str, str] = {}
    for name in headers:
        if (first := seen.setdefault(name.lower(), name)) != name:
            raise ValueError(f'has both "{first}" and "{name}", which are the same header. Remove one.')
    return headers


def whole_number(value: object) -> int:
    try:
        number = Decimal(str(value))
        is_whole = number.is_finite() and number == number.to_integral_value()
    except InvalidOperation:
        is_whole = False
    if not is_whole:
        raise ValueError("must be a whole number, with no unit or separator.")
    if number.copy_abs() > MAX_NUMBER:
        raise ValueError(f"is out of range. No setting goes above {MAX_NUMBER}.")
    return int(number)
