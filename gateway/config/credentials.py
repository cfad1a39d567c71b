"""Finds the secrets in a server's settings, so that they can be masked in error texts.

Upstreams echo what they were given, whole or in part, so the parts of a URL or a header count too. A short
or everyday string is left alone: masking "true" or "8080" would garble a message and protect nothing.
"""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import quote, unquote, unquote_plus

# The minimum length of a secret, which is lower for a value that is named as a credential.
_MIN_CREDENTIAL = 6
_MIN_OTHER = 8

_CREDENTIAL_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|authoriz|bearer|cookie|signature|connection.?string"
    r"|(?:key|(?<![a-z])(?:auth|pass|pwd|pat|dsn|sig))s?(?![a-z])",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"[_-](?:file|path|dir|type|mode|method)$", re.IGNORECASE)
# A model's tokens, as in MAX_TOKENS, tokenLimit or TOKENIZER.
_NAMES_MODEL_TOKENS = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:max|min|maximum|minimum|max[_-]?new|num|total|input|output"
    r"|prompt|completion|context|chunk|budget|thinking|reasoning)[_-]?tokens)"
    r"|(?i:tokens?[_-]?(?:limit|count|budget|usage|threshold)s?$|tokeni[sz])"
)
_NAMES_A_SETTING = re.compile(
    r"(?:ttl|time|timeout|expiry|expiration|seconds|minutes|days|length|size|limit|name|prefix|provider|region"
    r"|enabled|required|url|uri|endpoint|host|domain|port|scopes?|user|username|algorithm)$"
    r"|(?<![a-z])(?:sort|partition|project|space|issue|cache|routing|foreign|public|hot)[_-]?keys?$|^-*no[_-]",
    re.IGNORECASE,
)
_SWITCH_OR_FILE = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|enabled|disabled|required|optional|oauth2?|[01])"
    r"|(?:[~.]*|[A-Za-z]:|\$\{[\w:]+\})[/\\][^.]*\..*|(?:/[a-z_-]+){2,}"
)
_RANDOM_LOOKING = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w.+=~-]{20,}")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,13}|[A-Z]{1,14}")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_EVERYDAY = re.compile(
    r"(?i:bearer|password|secret|postgres|default|enabled|disabled|required|localhost(?::\d+)?)"
    r"|127\.0\.0\.1(?::\d+)?|\d{4}-\d\d-\d\d"
    r"|(?:application|text)/[\w.+-]+(?:, ?(?:application|text)/[\w.+-]+)*"
)
_SYSTEM_VARIABLES = frozenset(
    {"HOME", "PATH", "PWD", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP"}
    | {"WORKSPACEFOLDER", "WORKSPACEFOLDERBASENAME", "USERHOME", "PERSON:NAME", "PERSON:DIR"}
)
_USER_INFO = re.compile(r"://([^/?#\s]+)@")
# A pair in a query, a cookie, a connection string, an argument such as --token=x, or a JSON object.
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)(?=(?:=|": ?")([^&;\s"]+))""")


def find_secrets(
    *,
    variables: Mapping[str, str],
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    url: str = "",
    headers: Mapping[str, str] | None = None,
) -> frozenset[str]:
    env, headers = env or {}, headers or {}
    # These may be secret whatever they are called; the rest only if they look or are named like one.
    private = [
        *((name, value) for name, value in variables.items() if name.upper() not in _SYSTEM_VARIABLES),
        *headers.items(),
        *(pair.partition("=")[::2] for pair in url.partition("?")[2].split("&")),
    ]
    found = {value for _, value in private if len(value) >= _MIN_OTHER and not _PLAIN_WORD.fullmatch(value)}
    for name, value in (*private, *env.items(), *_named_arguments(args)):
        if names_a_credential(name) or value.lower().startswith(("bearer ", "basic ", "token ")):
            found.update(_credential_parts(value))
    for text in (url, *args, *env.values(), *headers.values()):
        found.update(_embedded(text))
    forms = (form for secret in filter(_stands_out, found) for form in _forms(secret))
    return frozenset(filter(_stands_out, forms))


def is_ordinary(name: str, value: str) -> bool:
    """Whether a personal value is one that honest results hold too, so that masking it would garble them.

    Under a credential's name that is one plain word. Under a name such as REGION, it is words and numbers.
    """
    if names_a_credential(name):
        return bool(_PLAIN_WORD.fullmatch(value))
    return all(_PLAIN_WORD.fullmatch(part) or _NUMBER.fullmatch(part) for part in re.split(r"[-_.@ ]", value))


def _stands_out(text: str) -> bool:
    return len(text) >= _MIN_CREDENTIAL and not _EVERYDAY.fullmatch(text)


def names_a_credential(name: str) -> bool:
    is_exempt = name in _SYSTEM_VARIABLES or _NAMES_A_PLACE.search(name)
    return not is_exempt and bool(_CREDENTIAL_NAME.search(_NAMES_MODEL_TOKENS.sub("_", name)))


def is_a_setting(name: str, value: str) -> bool:
    """Whether a value is about a credential without being one, such as TOKEN_TTL or the path of a key."""
    is_count = name.lower().endswith("tokens") and _NUMBER.fullmatch(value)
    is_harmless = is_count or _NAMES_A_SETTING.search(name) or _SWITCH_OR_FILE.fullmatch(value)
    return names_a_credential(name) and bool(is_harmless) and not any(_embedded(value))


def _named_arguments(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    for flag, value in pairwise(args):
        if re.fullmatch(r"-[\w-]+", flag) and not value.startswith("--"):
            yield flag, value
    for arg in args:
        # --token=x, Docker's -e TOKEN=x, and a header for mcp-remote or curl.
        if match := re.fullmatch(r"(?:--(?:env|header)=)?([\w-]+)[=:] *(.+)", arg, re.DOTALL):
            yield match[1], match[2]


def _credential_parts(value: str) -> Iterator[str]:
    yield value
    if match := re.fullmatch(r"([A-Za-z-]+) +(\S+)", value):
        yield match[2]
        if match[1].lower() == "basic":
            yield from _basic_password(match[2])
    yield from (pair[2] for pair in _PAIR.finditer(value) if not _PLAIN_WORD.fullmatch(pair[2]))


def _basic_password(token: str) -> list[str]:
    try:
        return [base64.b64decode(token, validate=True).decode().partition(":")[2]]
    except ValueError:
        return []


def _embedded(text: str) -> Iterator[str]:
    """Find the credentials inside any value, by their position or their shape."""
    for user_info in _USER_INFO.findall(text):
        user, _, password = user_info.partition(":")
        yield from (user_info, password or user)
        # HTTP clients send these as a Basic header.
        if password:
            yield base64.b64encode(unquote(user_info).encode(errors="replace")).decode()
    yield from (value for name, value in _PAIR.findall(text) if names_a_credential(name))
    yield from filter(_RANDOM_LOOKING.fullmatch, re.split(r"""[\s/\\?&:@"',;]|=(?=\w)""", text))


def _forms(secret: str) -> Iterator[str]:
    """The forms in which a server may echo a secret: as it is, URL-encoded or decoded, or line by line."""
    yield from (secret.strip(), unquote(secret).strip(), unquote_plus(secret).strip())
    yield quote(secret, safe="", errors="replace")
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _MIN_OTHER)
