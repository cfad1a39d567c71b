"""Masks the secrets that are written out in a server's entry, and leaves its variables readable."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from gateway.config.credentials import find_secrets, is_a_setting, names_a_credential

MASK = "***"

# Matches a whole variable reference, or just the two ends of one with a default, which may need masking.
_SYNTAX = re.compile(r"(\$\{[\w/]+(?::\w[\w.-]*)?(?:\}|:-)|\}|(?<![^\s=:])\$[A-Z][A-Z0-9_]{2,}$)")
_SCHEME = re.compile(r"(?i)(?:[\w-]*bearer|basic|token) +")
# People leave a / ? or # in a password unescaped. Only after a port do those start the path.
_PASSWORD_IN_URL = re.compile(
    r"(://[^/?#\s:@\[]*+:)([^/?#\s]+|(?!(?:\d++|\$\{[^}]{0,200}+\})[/?#])[^@\s]++)(@)"
)
# The only stretches in which that pattern is tried. Where no @ follows, each try would read on to the end.
_UP_TO_AN_AT = re.compile(r"(?<!\S)\S*@")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMED_VALUE = re.compile(r"""(?<![\w.-])([\w.-]++)(?:=|": ?")""")
_VALUE = re.compile(r"""[^&;\s"]+""")
_NAMED_ARGUMENT = re.compile(r"((?:--[\w-]+=)?([\w-]+)[=:] *)(?!//)(.+)", re.DOTALL)
_A_PLACE = re.compile(r"[~.]*[/\\]|[A-Za-z]:[/\\]|\w+://|\$\{")
_PLACES = {"command", "url", "spec"}
_OAUTH_SECRETS = ("clientSecret", "privateKey")


def masked(keys: Mapping[str, Any], *, wary: bool = True) -> dict[str, Any]:
    """The entry with its secrets masked.

    `wary` also hides UUIDs and any long value in `env` or `headers`, since a secret can have any name.
    """
    shown = dict(keys)
    for key in keys.keys() & _PLACES:
        shown[key] = _mask_parts(keys[key])
    if "args" in keys:
        shown["args"] = list(_arguments(keys["args"]))
    if wary:  # hosted servers use a UUID as a key, but it may also just name a tenant
        shown |= {key: _UUID.sub(MASK, shown[key]) for key in keys.keys() & _PLACES}
        shown |= {"args": [_UUID.sub(MASK, arg) for arg in shown["args"]]} if "args" in keys else {}
    for key in keys.keys() & {"env", "headers"}:
        shown[key] = {name: _named(name, value, wary) for name, value in keys[key].items()}
    if isinstance(oauth := keys.get("oauth"), dict):
        shown["oauth"] = {k: _mask_all(value) if k in _OAUTH_SECRETS else value for k, value in oauth.items()}
        if "tokenParams" in oauth:
            shown["oauth"]["tokenParams"] = {k: _named(k, v, wary) for k, v in oauth["tokenParams"].items()}
    return shown


def literal_credentials(keys: Mapping[str, Any]) -> list[str]:
    """The keys whose values clearly hold a written-out credential."""
    places, keys = [], _without_settings(keys)
    for key, value in masked(keys, wary=False).items():
        if isinstance(value, dict):
            places += [f"{key}.{name}" for name in value if value[name] != keys[key][name]]
        elif value != keys[key]:
            places.append(key)
    return places


def _without_settings(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Blank out the values that only have a credential's name. They are masked, but draw no warning."""
    rest = dict(keys)
    for key in keys.keys() & {"env", "headers"}:
        rest[key] = {name: "" if is_a_setting(name, value) else value for name, value in keys[key].items()}
    if args := keys.get("args"):
        rest["args"] = ["" if _is_setting_argument(*pair) else pair[1] for pair in pairwise(["", *args])]
    return rest


def _is_setting_argument(before: str, arg: str) -> bool:
    if match := _NAMED_ARGUMENT.fullmatch(arg):
        return is_a_setting(match[2], match[3])
    return before.startswith("-") and not arg.startswith("-") and is_a_setting(before, arg)


def _mask_all(value: str) -> str:
    scheme = match[0] if (match := _SCHEME.match(value)) else ""
    parts = _SYNTAX.split(value.removeprefix(scheme))
    return scheme + "".join(MASK if part.strip() and not i % 2 else part for i, part in enumerate(parts))


def _named(name: str, value: str, wary: bool) -> str:
    if _A_PLACE.match(value) and not names_a_credential(name):
        return _mask_parts(value)
    is_credential = names_a_credential(name) and value.lower() not in ("true", "false", "0", "1")
    if is_credential or _SCHEME.match(value) or (wary and find_secrets(variables={name: value})):
        return _mask_all(value)
    return _mask_parts(value)


def _arguments(args: list[str]) -> Iterator[str]:
    for before, arg in zip(["", *args], args, strict=False):
        if re.fullmatch(r"-[\w-]+", before) and names_a_credential(before) and not arg.startswith("--"):
            yield _mask_all(arg)
        elif (match := _NAMED_ARGUMENT.fullmatch(arg)) and names_a_credential(match[2]):
            yield match[1] + _named(match[2], match[3], wary=False)
        else:
            yield _mask_parts(arg)


def _mask_parts(text: str) -> str:
    """Mask the parts of `text` that are credentials by their position or their shape."""
    text = _mask_named_values(_UP_TO_AN_AT.sub(lambda stretch: _mask_passwords(stretch[0]), text))
    found = find_secrets(variables={}, args=text.split())
    for secret in sorted(found, key=len, reverse=True):
        if "$" not in secret and MASK not in secret:
            text = text.replace(secret, MASK)
    return text


def _mask_passwords(text: str) -> str:
    return _PASSWORD_IN_URL.sub(lambda match: match[1] + _mask_all(match[2]) + match[3], text)


def _mask_named_values(text: str) -> str:
    parts, done = list[str](), 0
    for pair in _NAMED_VALUE.finditer(text):
        if pair.end() >= done and names_a_credential(pair[1]) and (value := _VALUE.match(text, pair.end())):
            parts += text[done : value.start()], _mask_all(value[0])
            done = value.end()
    return "".join(parts) + text[done:]
