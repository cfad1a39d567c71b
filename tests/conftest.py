import gc
import logging
import os
import sys
from contextlib import AsyncExitStack
from functools import cache

import pytest
import typer.testing
from hypothesis import settings

from gateway.pipeline.scripts import why_unavailable
from tests.support.harness import InProcess, Process
from tests.support.oversight import Receiver
from tests.support.postgres import (  # noqa: F401
    migrated_postgres_url,
    postgres_cluster,
    postgres_template,
    postgres_url,
)
from tests.support.signin import Browser, OAuthClient
from tests.support.upstreams import WebUpstream

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # at the default of 700, starting one gateway sets off dozens of collections
# CliRunner would build every command from its annotations again for each invocation.
typer.testing._get_command = cache(typer.testing._get_command)


@pytest.fixture(scope="session")
def anyio_backend():
    """The event loop that `toolbooth serve` runs on."""
    return "asyncio", {"use_uvloop": os.name == "posix"}


@pytest.fixture(autouse=True)
def log_levels():
    """A command that runs in this process sets them, which would hide later tests' records."""
    yield
    for package in ("gateway", "adapters", "index"):
        logging.getLogger(package).setLevel(logging.NOTSET)


@pytest.fixture
async def cleanup(caplog):
    """Stops what a test started. A fault that the gateway only logged fails the test too."""
    async with AsyncExitStack() as stack:
        yield stack
    records = caplog.get_records("call") + caplog.records
    assert not [
        record.getMessage() for record in records if record.levelno >= logging.ERROR and record.exc_info
    ]


@pytest.fixture
def gateway(cleanup, tmp_path):
    """`await gateway(servers, **settings)` serves a gateway in this loop, and waits until all are listed."""

    async def start(servers, *, wait=True, folder="gateway", **settings):
        running = InProcess(tmp_path / folder)
        cleanup.push_async_callback(running.stop)
        await running.start(servers, **settings)
        return await running.listed() if wait else running

    return start


@pytest.fixture
def process(cleanup, tmp_path):
    """`await process.start(servers, **settings)` runs `toolbooth serve`."""
    running = Process(tmp_path / "process")
    cleanup.push_async_callback(running.stop)
    return running


@pytest.fixture
def upstream(cleanup):
    """`await upstream(**script)` serves the scripted server on a loopback port."""

    async def start(**script):
        server = await WebUpstream(script).start()
        cleanup.push_async_callback(server.stop)
        return server

    return start


@pytest.fixture
async def receiver(cleanup):
    return await Receiver().start(cleanup)


@pytest.fixture
def without_monty(monkeypatch):
    """As on a system for which pydantic-monty has no build."""
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    why_unavailable.cache_clear()
    yield
    why_unavailable.cache_clear()


@pytest.fixture
def oauth_client(cleanup):
    """`await oauth_client(gw)` has a browser of its own, and registers unless it is given an id."""

    async def start(gw, client_id=None, **options):
        client = OAuthClient(gw, await Browser.open(cleanup), client_id, **options)
        assert client_id or (await client.register()).status == 201
        return client

    return start


def pytest_collection_modifyitems(items):
    """Put the interop tests first. They are the longest, so at the end one worker would run on alone."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/interop/"))


def pytest_collection_finish():
    """Keep the garbage collector away from the imported modules, which it would search again and again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))


def _fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, but this one skipped: {report.longrepr}"
    return report
