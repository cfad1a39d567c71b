"""Checks servers through a gateway that listens on no port, so that they are reached just as by `serve`."""

import asyncio
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from adapters.client.connection import connect as open_connection
from adapters.client.handshake import ClientInfo
from adapters.protocol.errors import FailureKind, RpcError, Unauthorized, UpstreamError
from adapters.transports.http import HttpTransport
from adapters.transports.knocking import knock
from adapters.transports.sse import SseTransport
from gateway import IMPLEMENTATION
from gateway.access.identity import GATEWAY
from gateway.app import Environment, Gateway, running
from gateway.catalog.entry_faults import ListedTools
from gateway.catalog.listing import LISTS, announces, fetch
from gateway.cli.preset_advice import before_connecting
from gateway.cli.read_only_advice import read_only_advice
from gateway.cli.remote import DEFAULT_URL
from gateway.config import Config, ExpandedServer, ExpansionError, ServerConfig, expand_server
from gateway.config.schema import DASHBOARD
from gateway.config.team import KEEP_EVERY_RECORD
from gateway.config.variables import PERSON_NAME
from gateway.infra.web.urls import Urls
from gateway.server import check_exposure
from gateway.store import default_data_dir
from gateway.upstream.pool import AuthRequired, Failure, Unavailable
from gateway.upstream.pool.stderr import scrub
from gateway.upstream.registry import ConnectionSpec
from gateway.upstream.sandbox.planning import Planner
from gateway.upstream.sandbox.settings import Sandbox, sandboxes_of

_OTHER_TRANSPORT = {"http": SseTransport, "sse": HttpTransport}
_OTHER_TRANSPORT_SECONDS = _SOCKET_SECONDS = 5

_INSTALLED_WITH = {
    **dict.fromkeys(("npx", "node", "npm"), "It comes with Node.js: https://nodejs.org"),
    **dict.fromkeys(("uvx", "uv"), "It comes with uv: https://docs.astral.sh/uv"),
}
_FIXES: dict[FailureKind, str] = {
    "command_not_found": "It is looked for on the PATH of the shell that starts the gateway.",
    "command_failed": "Check that the file exists and that you may run it.",
    "bad_cwd": 'Create the folder, or correct "cwd". A relative one starts at the config file\'s folder.',
    "exited": 'Run its command by hand to see why. It gets only the variables in its "env".',
    "fetch_failed": 'Check the package\'s name. A proxy or a registry of your own can be named in its "env".',
    "timeout": 'If it is only slow to start, raise its "startupTimeout". A command must speak MCP on its '
    "standard input and output.",
    "credentials_refused": "The token is wrong, has expired or lacks a permission. Replace it, or remove the "
    "header to sign in with OAuth.",
    "tls_certificate": "Check the host name and that the certificate is current. For a company's own "
    "authority, name its PEM file in SSL_CERT_FILE.",
    "tls_handshake": "If the server has no TLS, write http:// in its url.",
    "proxy_unreachable": "Check HTTPS_PROXY and HTTP_PROXY.",
    "host_not_found": "Check the spelling in its url. Behind a proxy, set HTTPS_PROXY.",
    "unreachable": "Check that it is running, and the host and port in its url.",
    "wrong_transport": "The url usually ends in /mcp, or in /sse for an older server.",
    "connection_broke": "If the server has TLS, write https:// in its url.",
    "server_error": "The fault is on the server's side. Try again later.",
}
_EXITED_IN_A_SANDBOX = (
    'It runs in a sandbox. Name what it needs beyond its program in "sandbox": {"read": [...], "write": '
    '[...]}, and the folder that it must start in as "cwd". It gets only the variables in its "env". '
    "Python finds no modules in a folder that has the data folder or people's folders below it."
)


@dataclass(frozen=True)
class Verdict:
    name: str
    state: Literal["ok", "valid", "disabled", "unconnected", "failed"]
    detail: str = ""
    fix: str = ""
    tools: int | None = None
    advice: str = ""
    """What would make a working server more useful."""
    left_out: tuple[str, ...] = ()
    """The operations of a REST API that are not served, each with the reason."""


async def try_servers(
    config: Config,
    names: Sequence[str],
    data_dir: Path | None,
    seconds: int | None,
    report: Callable[[Verdict], None],
    *,
    connect: bool,
) -> dict[str, ListedTools]:
    """Check the named servers concurrently, and report each verdict as soon as it is known.

    Returns the tools of each server that listed all the tools that anybody can get from it.
    """
    tools: dict[str, ListedTools] = {}
    check_exposure(config, "127.0.0.1")
    to_try: dict[str, ServerConfig] = {}
    sandboxes = sandboxes_of(config, os.environ, data_dir or default_data_dir())
    for name in names:
        entry = config.servers[name]
        verdict = _check_entry(name, entry, sandboxes.get(name))
        if verdict := verdict or (None if connect else Verdict(name, "valid")):
            report(verdict)
        else:
            to_try[name] = entry.model_copy(update={"startup_timeout": seconds * 1000} if seconds else {})
    if not to_try:
        return tools
    only_these = {
        "servers": to_try,
        "tool_search": config.tool_search.model_copy(update={"model": "keyword"}),
        "audit": KEEP_EVERY_RECORD,
        "limits": config.limits.model_copy(update={"max_connections": len(to_try) + 1}),
    }
    # The real data folder, because it has the tokens of the servers that are connected.
    env = Environment(data_dir or default_data_dir(), os.environ, serves_stored=False)
    urls = Urls(config.public_url or DEFAULT_URL)
    async with running(config.model_copy(update=only_these), env, urls) as gateway:

        async def try_one(name: str) -> None:
            report(await _with_document(gateway, await _check(gateway, name, tools)))

        await asyncio.gather(*map(try_one, to_try))
        if config.access and config.dashboard.enabled and DASHBOARD not in config.servers:
            await _check(gateway, DASHBOARD, tools)  # a pattern such as *__delete_* reaches it too
    return tools


def _check_entry(name: str, entry: ServerConfig, sandbox: Sandbox | None) -> Verdict | None:
    if entry.disabled:
        return Verdict(name, "disabled")
    try:
        secrets = expand_server(entry, os.environ).secrets
        if sandbox:
            Planner.of(sandbox, entry, os.environ).check(GATEWAY)
    except ExpansionError as error:
        return Verdict(name, "failed", str(error))
    except UpstreamError as error:
        if error.kind == "sandbox_refused":  # a start reports the others, with their fixes
            return Verdict(name, "failed", _sentence(scrub(str(error), secrets)))
    return None


async def _check(gateway: Gateway, name: str, tools: dict[str, ListedTools]) -> Verdict:
    with gateway.pool.get(name, gateway.registry.shared_owner) as supervised:
        try:
            connection = await supervised.connection()
            has_tools, seconds = announces(connection, "tools"), supervised.startup_seconds
            listed = await fetch(connection, LISTS["tools"][0], seconds) if has_tools else None
        except (AuthRequired, Unauthorized):
            return _needs_auth(gateway.current.config, name)
        except Unavailable as error:
            return await _failed(supervised.spec, error.failure)
        except (RpcError, UpstreamError) as error:
            kind = error.kind if isinstance(error, UpstreamError) else "other"
            cause = UpstreamError(f"its tools could not be listed: {error}", kind)
            return await _failed(supervised.spec, supervised.explain("failed", cause))
    if not (listed and listed.problems) and not _differs_by_person(gateway.current.config, name):
        tools[name] = {t["name"]: t for t in (listed.entries if listed else ())}
    count = len(listed.entries) if listed else 0
    detail = f"{count} tool{'s' * (count != 1)} ({connection.kind}, {connection.server_info.revision})"
    advice = read_only_advice(name, gateway.current.config.servers[name], listed.entries if listed else ())
    problems = "; ".join(listed.problems[:3] if listed else ())
    return Verdict(name, "ok", detail, problems, count, advice)


async def _with_document(gateway: Gateway, verdict: Verdict) -> Verdict:
    """Add what a REST API's document says, and whether calls could be made. It lists without an account."""
    spec = gateway.registry.specs[verdict.name]
    if verdict.state == "failed" or (source := gateway.connector.api_source(spec)) is None:
        return verdict
    try:
        api = await source.load()
    except UpstreamError as error:
        return await _failed(
            spec, Failure(verdict.name, "failed", scrub(str(error), spec.secrets), error.kind)
        )
    count = len(api.operations)
    found = f"{count} tool{'s' * (count != 1)} (openapi, {api.origin})"
    if gateway.broker.lacks_account(verdict.name, gateway.registry.shared_owner):
        verdict = replace(_needs_auth(gateway.current.config, verdict.name), tools=count)
    detail = found if verdict.state == "ok" else f"{found}. {verdict.detail}"
    fix = " ".join(filter(None, (verdict.fix, await _if_unreachable(api.origin))))
    return replace(verdict, detail=detail, fix=fix, left_out=tuple(api.left_out))


async def _if_unreachable(origin: str) -> str:
    """Open a socket and send nothing, since no request is harmless to every API."""
    try:
        await knock(origin, _SOCKET_SECONDS)
    except UpstreamError:
        return f"The API cannot be reached now. {_FIXES['unreachable']}"
    return ""


def _differs_by_person(config: Config, name: str) -> bool:
    """Whether people may get other tools than the gateway's own connection does."""
    entry = config.servers[name]
    has_own_account = entry.personal_secrets or (entry.oauth and not entry.oauth.is_for_everyone)
    is_told_who = bool(has_own_account or PERSON_NAME in entry.person_variables)
    return config.auth.enabled and is_told_who and not entry.lists_alike_for_all


def _needs_auth(config: Config, name: str) -> Verdict:
    entry, command = config.servers[name], shlex.join(["toolbooth", "connect", name])
    if entry.personal_secrets:
        detail = f"It needs a personal secret: {', '.join(entry.personal_secrets)}."
    else:
        detail = "It needs an account." if entry.oauth else "It asks for sign-in (HTTP 401)."
    who = "an admin" if entry.oauth and entry.oauth.shared else "each person"
    fix = f"While the gateway is serving, {f'{who} runs' if config.auth.enabled else 'run'}: {command}"
    return Verdict(name, "unconnected", f"{detail} {before_connecting(entry)}".rstrip(), fix)


async def _failed(spec: ConnectionSpec, failure: Failure) -> Verdict:
    fix, cause = _FIXES.get(failure.kind, ""), failure.cause()
    if failure.kind == "command_not_found" and isinstance(spec.address, ExpandedServer):
        fix = _INSTALLED_WITH.get(spec.address.command or "", fix)
    elif failure.kind == "exited" and spec.sandbox:
        fix = _EXITED_IN_A_SANDBOX
    elif failure.kind == "wrong_transport" and (transport := await _transport_that_works(spec)):
        fix = f'It does answer as {transport}. Set "type": "{transport}".'
    elif failure.kind == "wrong_transport" and _is_like_a_document(spec):
        fix = "If that is an OpenAPI document, use `toolbooth add NAME --openapi URL --overwrite`."
    return Verdict(failure.server, "failed", _sentence(cause), fix)


def _is_like_a_document(spec: ConnectionSpec) -> bool:
    url = spec.address.url if isinstance(spec.address, ExpandedServer) else None
    return (url or "").partition("?")[0].endswith((".json", ".yaml", ".yml", "/api-docs"))


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


async def _transport_that_works(spec: ConnectionSpec) -> str | None:
    address = spec.address
    if not isinstance(address, ExpandedServer) or address.transport not in _OTHER_TRANSPORT:
        return None
    if spec.private_networks is not None:  # a stored server is reached only through the outbound guard
        return None
    kind = _OTHER_TRANSPORT[address.transport]
    other = partial(kind, address.url or "", address.headers, spec.max_message_bytes, spec.keep_alive_seconds)
    with suppress(UpstreamError, TimeoutError):
        async with asyncio.timeout(_OTHER_TRANSPORT_SECONDS):
            connection = await open_connection([other], ClientInfo(IMPLEMENTATION, {}), lambda *_: None)
        await connection.close()
        return connection.kind
    return None
