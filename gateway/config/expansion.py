"""Fills in the variables of a server's settings."""

import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gateway.config import presets, values
from gateway.config.credentials import find_secrets
from gateway.config.errors import ExpansionError
from gateway.config.oauth import OAuthConfig
from gateway.config.sandbox import SandboxConfig
from gateway.config.schema import ServerConfig
from gateway.config.variables import (
    EDITOR_VARIABLE,
    PERSON,
    PERSONAL,
    Expander,
    inputs_as_personal,
    names_in,
    with_braces,
)

_GATEWAY_SECRETS = frozenset(
    {"TOOLBOOTH_SECRET_KEY", "TOOLBOOTH_PREVIOUS_SECRET_KEY", "TOOLBOOTH_DATABASE_URL"}
)

# Without these, npx and uvx cannot download anything from behind a company's proxy.
_NETWORK_SETTINGS = frozenset(
    {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"}
    | {"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}
)

_T = TypeVar("_T")


@dataclass(frozen=True)
class ExpandedServer:
    """Settings ready to connect with. Two are equal if they make the same connection."""

    transport: values.Transport
    command: str | None = field(default=None, repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    cwd: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    oauth: OAuthConfig | None = field(default=None, repr=False, hash=False)
    spec: str | None = field(default=None, repr=False)
    """The URL or the whole path of an OpenAPI document."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """The strings to redact from error texts."""


def expand_server(
    server: ServerConfig,
    environ: Mapping[str, str],
    personal: Mapping[str, str] | None = None,
    person: Mapping[str, str] | None = None,
) -> ExpandedServer:
    """Expand the settings that the server's transport uses, or raise `ExpansionError`.

    `personal` are one person's secrets, and `person` the values of `person:name` and `person:dir`. Without
    them, those variables stay as they are written.
    """
    own = {name: f"${{{name}}}" for name in (*PERSON, *(PERSONAL + name for name in server.personal_secrets))}
    own |= {PERSONAL + name: value for name, value in (personal or {}).items()} | dict(person or {})
    texts = templates(server)
    server, places = _in_our_syntax(server), _editor_paths(server.origin.folder)
    expander = Expander(ChainMap(own, environ, server.origin.variables, places))  # type: ignore[arg-type]  # only read
    for text in texts:
        expander.expand(text)
    if faults := list(_variable_faults(texts, expander.unset, server.origin.folder)):
        raise ExpansionError(" ".join(faults))
    if not server.is_remote:
        return _launched(server, expander, _network_settings(environ, server.env))
    return _remote(server, expander)


def expand_paths(
    sandbox: SandboxConfig, key: str, environ: Mapping[str, str], person: Mapping[str, str] | None = None
) -> list[str]:
    """Expand the list `key`, or raise `ExpansionError`. A relative path starts at its file's folder."""
    texts, origin = list(getattr(sandbox, key)), sandbox.origin
    own = {name: f"${{{name}}}" for name in PERSON} | dict(person or {})
    expander = Expander({**_editor_paths(origin.folder), **origin.variables, **environ, **own})
    for text in texts:
        expander.expand(text)
    if faults := list(_variable_faults(texts, expander.unset, origin.folder)):
        raise ExpansionError(" ".join(faults))
    paths = (_checked(f"sandbox.{key}", text, expander, _granted_path) for text in texts)
    return [str((origin.folder or Path.cwd()) / path) for path in paths]


def _granted_path(text: str) -> str:
    if not text.strip():
        raise ValueError("has an empty path. Give the variable a value, or remove the path.")
    return _path(text)


def _editor_paths(folder: Path | None) -> dict[str, str]:
    """The path variables that Cursor and VS Code define. The workspace is the config file's folder."""
    workspace = folder or Path()
    workspace = workspace.parent if workspace.name in (".vscode", ".cursor") else workspace
    return {
        "workspaceFolder": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": os.path.expanduser("~"),  # noqa: PTH111  # Path.home() raises where there is none
        **dict.fromkeys(("/", "pathSeparator"), os.sep),
    }


def templates(server: ServerConfig) -> list[str]:
    """The server's strings that may hold variables, with each variable in its `${...}` form."""
    server = _in_our_syntax(server)
    if not server.is_remote:
        return [server.command or "", server.cwd or "", *server.args, *server.env.values()]
    places = filter(None, (server.url, server.spec))
    return [*places, *server.headers.values(), *(server.oauth.templates() if server.oauth else ())]


def required_variables(server: ServerConfig) -> set[str]:
    """The variables without a default, which the environment or a `.env` has to supply."""
    expander = Expander(_editor_paths(None))
    for text in templates(server):
        expander.expand(text)
    return {name for name in expander.unset if not name.startswith(PERSONAL) and name not in PERSON}


def _in_our_syntax(server: ServerConfig) -> ServerConfig:
    braced = with_braces if server.bare_variables else str
    texts = {key: braced(text) for key in ("command", "cwd", "url", "spec") if (text := getattr(server, key))}
    mappings = {
        key: {name: inputs_as_personal(braced(text)) for name, text in getattr(server, key).items()}
        for key in ("env", "headers")
    }
    oauth = server.oauth and server.oauth.filled_in(braced)
    return server.model_copy(
        update={**texts, **mappings, "args": tuple(map(braced, server.args)), "oauth": oauth}
    )


def _network_settings(environ: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """The gateway's proxy and CA variables, except those that the entry sets in upper or lower case."""
    wanted = _NETWORK_SETTINGS - {name.upper() for name in own}
    return {name: value for name, value in environ.items() if name.upper() in wanted}


def _variable_faults(texts: list[str], unset: set[str], folder: Path | None) -> Iterator[str]:
    # Windows ignores the case of variable names.
    refused = {name for text in texts for name in names_in(text) if name.upper() in _GATEWAY_SECRETS}
    for name in sorted(refused):
        yield f"{name} is the gateway's own secret and is never passed on. Use another variable."
    for reference in sorted({found for text in texts for found in EDITOR_VARIABLE.findall(text)}):
        yield f"Only an editor can fill in {reference}. Replace it with an environment variable: ${{NAME}}."
    if missing := sorted(unset - refused):
        subject, them = ("variable {} is", "it") if len(missing) == 1 else ("variables {} are", "them")
        env_file = f" or in {folder / '.env'}" if folder else ""
        yield (
            f"The {subject.format(', '.join(missing))} not set. Set {them} in the gateway's environment"
            f"{env_file}, or give a default: ${{{missing[0]}:-value}}."
        )


def _launched(server: ServerConfig, expander: Expander, inherited: Mapping[str, str]) -> ExpandedServer:
    command = _checked("command", server.command or "", expander, _command)
    args = tuple(_checked("args", arg, expander, values.without_nul) for arg in server.args)
    env = {k: _checked(f"env.{k}", text, expander, values.without_nul) for k, text in server.env.items()}
    launched = ExpandedServer("stdio", command, args, env)
    if presets.sets_cwd(server.preset, server.cwd):
        launched = with_paths_from_here(launched)
    env = {**launched.env, **inherited}
    cwd = _checked("cwd", server.cwd or "", expander, _path) or None
    if cwd and server.origin.folder:
        cwd = str(server.origin.folder / cwd)
    secrets = find_secrets(variables=expander.used, args=launched.args, env=env)
    return replace(launched, env=env, cwd=cwd, secrets=secrets)


def with_paths_from_here(server: ExpandedServer) -> ExpandedServer:
    """Keep an entry's relative paths valid, although a preset or a sandbox starts it in another folder."""
    command = server.command or ""
    parts = (arg.partition("=") if arg.startswith("-") else ("", "", arg) for arg in server.args)
    return replace(
        server,
        command=_from_here(command) if os.path.dirname(command) else command,  # noqa: PTH120
        args=tuple(flag + equals + _from_here(value) for flag, equals, value in parts),
        env={name: _from_here(value) for name, value in server.env.items()},
    )


def _from_here(text: str) -> str:
    is_path = re.search(r"[./\\]", text) and os.path.lexists(text)
    return os.path.abspath(text) if is_path else text  # noqa: PTH100


def _remote(server: ServerConfig, expander: Expander) -> ExpandedServer:
    spec = server.spec and _checked("spec", server.spec, expander, values.document_place)
    url = server.url and _checked("url", server.url, expander, values.web_url if spec else values.server_url)
    settle = partial(values.transport_for, server.transport, url, spec)
    transport = _checked("type", server.url or "", expander, lambda _: settle())
    headers = {
        name: _checked(f"headers.{name}", text, expander, values.header_value)
        for name, text in server.headers.items()
    }
    secrets = find_secrets(variables=expander.used, url=url or "", headers=headers)
    if spec and "://" in spec:
        secrets |= find_secrets(variables={}, url=spec)
    elif spec:
        spec = str((server.origin.folder or Path.cwd()) / _path(spec))
    if oauth := server.oauth or None:
        if oauth.issuer:
            _checked("oauth.issuer", oauth.issuer, expander, values.secure_url)
        oauth = oauth.filled_in(expander.expand)
        proofs = {"client secret": oauth.client_secret or oauth.private_key or "", **oauth.token_params}
        secrets |= find_secrets(variables=proofs)
    return ExpandedServer(transport, url=url, headers=headers, oauth=oauth, spec=spec, secrets=secrets)


def _checked(key: str, template: str, expander: Expander, rule: Callable[[str], _T]) -> _T:
    try:
        return rule(expander.expand(template))
    except ValueError as error:
        names = ", ".join(sorted(names_in(template))) or "its variables"
        raise ExpansionError(f'With {names} filled in, "{key}" {error}') from None


def _command(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Name the program to run.")
    return _path(text)


def _path(text: str) -> str:
    # Path.expanduser would also drop the "./" that keeps a command from being looked up on PATH.
    return os.path.expanduser(values.file_path(text))  # noqa: PTH111
