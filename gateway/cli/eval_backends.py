"""Where `toolbooth eval` searches: in a gateway of its own, or in a running one."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway import REPORT
from gateway.access.identity import User
from gateway.app import Environment, running
from gateway.catalog.lists.gateway_tools import NO_LEARNING, SEARCH
from gateway.catalog.lists.routes import ListVariant, Route
from gateway.catalog.schemas.arguments import BadArguments
from gateway.cli.evaluation import Search
from gateway.cli.process import CommandFailed
from gateway.cli.remote import DEFAULT_URL, ask, base_and_headers, http_client
from gateway.config import load_config
from gateway.config.team import KEEP_EVERY_RECORD
from gateway.infra.web.urls import Urls
from gateway.store import default_data_dir


@asynccontextmanager
async def search_here(config_file: Path | None, data_dir: Path | None) -> AsyncIterator[Search]:
    """Search in a gateway of our own, which listens on no port and ignores the access rules."""
    config = load_config(config_file).model_copy(update={"access": None, "audit": KEEP_EVERY_RECORD})
    env = Environment(data_dir or default_data_dir(), os.environ)
    async with running(config, env, Urls(config.public_url or DEFAULT_URL)) as gateway:
        user = User(gateway.registry.shared_owner)
        variant = ListVariant(Route("default"), shows_apps=False, modern=True)
        for server in gateway.registry.specs:
            await gateway.refresher.before_call(user.id, "tools", server)
        await gateway.search.settled()

        async def search(arguments: JsonObject) -> JsonObject:
            try:
                text, report, _ = await gateway.search.answer(arguments, user, variant)
            except BadArguments:
                return {}
            return {**json.loads(text), **report}

        yield search


def search_there(url: str, key: str | None) -> AbstractAsyncContextManager[Search]:
    ask("GET", "/status", url, key)  # fails with a clear message if the address or the key is wrong
    return _search_over_mcp(*base_and_headers(url, key))


@asynccontextmanager
async def _search_over_mcp(base: str, headers: dict[str, str]) -> AsyncIterator[Search]:
    try:
        async with (
            http_client(base, headers, 60) as http,
            Client(streamable_http_client(f"{base}/mcp", http_client=http)) as client,
        ):
            yield partial(_search_with, client)
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):  # the SDK wraps whatever passes through it
            error = error.exceptions[0]
        if isinstance(error, CommandFailed | MCPError):
            raise CommandFailed(f"The gateway refused a search: {error}") from None
        if isinstance(error, httpx2.HTTPError):
            raise CommandFailed(f"The connection to {base} broke before the last answer.") from None
        raise


async def _search_with(client: Client, arguments: JsonObject) -> JsonObject:
    result = await client.call_tool(SEARCH, arguments, meta=cast(Any, {NO_LEARNING: True, REPORT: True}))
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    report = object_at(result.meta, REPORT)
    if result.is_error and not report.get("badArguments"):
        raise CommandFailed(text)
    return {} if result.is_error else json.loads(text) | report
