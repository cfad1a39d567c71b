"""Checks a parsed file against the schema, and explains each fault to the person who will fix it."""

import re
from collections.abc import Iterator, Mapping
from typing import get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gateway.config import home_paths, keys, presets
from gateway.config.errors import ConfigError, KeyPath, Problem
from gateway.config.jsonc import Document, Node
from gateway.config.oauth import OAuthConfig
from gateway.config.schema import ServerConfig, Settings
from gateway.config.section import Origin, Section
from gateway.config.variables import with_braces

_LOOKS_LIKE_A_VARIABLE = re.compile(r"(\w+ )?\$[A-Z][A-Z0-9_]{2,}")
_COPIED_BY_MISTAKE = re.compile(r"[\xa0\u200b\ufeff]|^[\u201c\u2018].*[\u201d\u2019]$")
_OBJECT = 'must be an object, like { "key": "value" }.'
_BOOLEAN = "must be true or false."
_STRAY_SERVER = 'a server belongs inside "mcpServers". Move it there.'
_WORDING = {
    "value_error": "{error}",
    "string_type": "must be text in double quotes.",
    "string_too_short": "a server needs a name. Give it one.",
    "tuple_type": 'must be a list, like ["one", "two"].',
    "bool_type": _BOOLEAN,
    "bool_parsing": _BOOLEAN,
    "literal_error": "must be {expected}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than_equal": "must be at most {le}.",
}
_FOREIGN_KEYS = {Settings: keys.TOP_LEVEL, ServerConfig: keys.SERVER, OAuthConfig: keys.OAUTH}


def validate(document: Document, origin: Origin) -> tuple[Settings, list[Problem]]:
    """The file's settings and its warnings. Raises `ConfigError` with all of its errors."""
    errors, warnings = list(document.problems), []
    for path, node, model in _sections(Settings, document.root, ()):
        known, foreign = model.file_keys(), _FOREIGN_KEYS.get(model, keys.ForeignKeys())
        for key, member in node.members.items():
            if key in known or foreign.ignores(key):
                continue
            if key in foreign.warned:
                warnings.append(document.problem((*path, key), foreign.warned[key]))
            elif model is Settings and member.members.keys() & {"command", "url", "spec"}:
                errors.append(document.problem((key,), _STRAY_SERVER))
            else:
                errors.append(document.problem((*path, key), foreign.refusal(key, known)))
    try:
        # Unknown keys were checked above, where the harmless ones can be told apart.
        settings = Settings.model_validate(
            document.root.plain(), context=origin, by_alias=True, by_name=False, extra="ignore"
        )
    except ValidationError as error:
        faults = [document.problem(*_explain(detail)) for detail in error.errors(include_input=False)]
        raise ConfigError(errors + faults) from None
    if errors:
        raise ConfigError(errors)
    for name, server in settings.servers.items():
        warnings += [document.problem(("mcpServers", name, key), why) for key, why in _warnings(server)]
        warnings += [
            document.problem(("mcpServers", name, *at), why) for at, why in _unexpanded_homes(server)
        ]
    return settings, warnings


def _sections(annotation: object, node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node, type[Section]]]:
    """Every object at or below `node` that the schema reads as a `Section`, with its path and its model."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Mapping, dict):
        for name, member in node.members.items():
            yield from _sections(arguments[1], member, (*path, name))
    elif origin in (tuple, list):
        for position, item in enumerate(node.items):
            yield from _sections(arguments[0], item, (*path, position))
    elif origin:  # a union, or Annotated
        for argument in arguments:
            yield from _sections(argument, node, path)
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield path, node, annotation
        for key, attribute in annotation.file_keys().items():
            if child := node.child(key):
                yield from _sections(annotation.model_fields[attribute].annotation, child, (*path, key))


def _explain(error: ErrorDetails) -> tuple[KeyPath, str]:
    path = error["loc"]
    if path[:1] == ("mcpServers",) and path[2:3] == ("alwaysLoad",):
        # Each side of the union reports its own error; the same wording folds them into one.
        return path[:3], 'must be true, false or a list of patterns, like ["get_*"].'
    if error["type"] == "missing":
        return path[:-1], f'has no "{path[-1]}". Add it.'
    if error["type"] in ("model_type", "dict_type", "mapping_type"):
        return path, _OBJECT if path else 'the file must hold one object, like { "mcpServers": {} }.'
    wording = _WORDING.get(error["type"])
    return path, wording.format_map(error.get("ctx", {})) if wording else error["msg"]


def misplaced_keys(server: ServerConfig) -> Iterator[tuple[str, str]]:
    """A key and a warning for each setting that belongs to the other kind of server."""
    if server.command and server.headers:
        yield "headers", 'has no effect on a server with a "command". Pass credentials in "env".'
    for key, value in (("args", server.args), ("env", server.env), ("cwd", server.cwd)):
        if server.is_remote and value:
            yield key, 'has no effect on a server with a "url". Remove it; credentials go in "headers".'


def _unexpanded_homes(server: ServerConfig) -> Iterator[tuple[KeyPath, str]]:
    why = "has ~ or a shell's variable for the home folder, which is passed on as it is. Write ${userHome}."
    braced = with_braces if server.bare_variables else str
    args, env = [*map(braced, server.args)], {name: braced(text) for name, text in server.env.items()}
    for position, arg in enumerate(home_paths.args_with_home(server.command or "", args)):
        if arg != args[position]:
            yield ("args", position), why
    yield from (
        (("env", name), why) for name, text in home_paths.env_with_home(env).items() if text != env[name]
    )


def _warnings(server: ServerConfig) -> Iterator[tuple[str, str]]:
    """A key and a warning for each setting that is legal, but unlikely to do what its author meant."""
    yield from misplaced_keys(server)
    for key, milliseconds in (
        ("timeout", server.timeout),
        ("startupTimeout", server.startup_timeout),
        ("keepAliveTimeout", server.keep_alive_timeout),
    ):
        if milliseconds < 1000:
            yield key, "is in milliseconds, so this is under a second. For a minute, write 60000."
    if presets.needs_own_client(server.preset) and server.oauth and not server.oauth.client_id:
        yield (
            "preset",
            'needs an app of your own at the provider. Add its "clientId" and "clientSecret" to "oauth".',
        )
    for key, texts in (("headers", server.headers), ("env", server.env)):
        if not server.bare_variables and any(map(_LOOKS_LIKE_A_VARIABLE.fullmatch, texts.values())):
            yield key, "has a $NAME, which is passed on as this very text. For a variable, write ${NAME}."
    for key, strings in (
        ("args", server.args),
        ("env", server.env.values()),
        ("headers", server.headers.values()),
    ):
        if any(map(_COPIED_BY_MISTAKE.search, strings)):
            yield key, "has a no-break space, an invisible one or curly quotes around a value. Type it again."
    if any(value.lower() in ("bearer", "basic") for value in server.headers.values()):
        yield "headers", "has a scheme with no token after it. In a shell, put ${NAME} in single quotes."
    if server.allow_tools == ():
        yield "allowTools", "is empty, which hides every tool. Remove the key to allow them all."
