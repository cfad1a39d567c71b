"""Cases in which the writing of audit rows to PostgreSQL is interrupted."""

import asyncio
import time

from benchmarks.bystander.stage import Stage, comes_true
from benchmarks.load.deployment import KEYWORDS_ONLY, Deployment
from benchmarks.load.postgres import Relay, count, start_postgres
from benchmarks.load.programs import start_echo
from benchmarks.load.tally import Tally

_WRITE_SECONDS = 5
_STOP_SECONDS = 35  # the default of `limits.drainTimeout`, and a little


def _audit_row_of(user: str) -> list[bytes]:
    return [user.encode(), b"tools/call"]


async def _rows_once_written(database_url: str, user: str, calls: int, seconds: float) -> int:
    def rows() -> int:
        return count(
            database_url, """SELECT count(*) FROM audit WHERE "user" = %s AND target = 'echo'""", user
        )

    async def are_written() -> bool:
        return rows() >= calls

    await comes_true(are_written, seconds, pause=0.25)
    return rows()


async def frozen_replica(stage: Stage, calls: int = 20) -> None:
    """one replica freezes inside its audit transaction"""
    database_url, tally = start_postgres(stage.bench), Tally()
    relay = await Relay(database_url).start(stage.bench)
    servers = {"echo": {"url": str((await start_echo(stage.bench)).url / "mcp")}}
    gateway = await stage.serve(servers, 2, database_url=database_url)
    other = Deployment(stage.bench, 0)
    other.keys, other.database_url = gateway.keys, relay.url
    await other.serve(servers, **KEYWORDS_ONLY)
    stage.bench.stack.callback(other.kill)
    relay.when_sent(_audit_row_of("user0"), other.process.suspend)
    async with stage.watched():
        await other.client("user0").call()
        await asyncio.wait_for(relay.sprung.wait(), 30)
        await tally.all((gateway.client("user1").call() for _ in range(calls)), 1)
        rows = await _rows_once_written(database_url, "user1", calls, _WRITE_SECONDS)
    stage.expect_served(tally, "the other's calls")
    stage.expect(rows == calls, f"{rows} rows written")

    async def has_stopped() -> bool:
        return gateway.process.poll() is not None

    started = time.monotonic()
    gateway.process.terminate()
    stopped = await comes_true(has_stopped, _STOP_SECONDS)
    stage.expect(
        stopped, f"{'stopped' if stopped else 'still running'} after {time.monotonic() - started:.1f} s"
    )


async def lost_commit(stage: Stage, calls: int = 20) -> None:
    """the connection drops between an audit COMMIT and its reply"""
    database_url, tally = start_postgres(stage.bench), Tally()
    relay = await Relay(database_url).start(stage.bench)
    gateway = await stage.serve({}, 2, database_url=relay.url)
    async with stage.watched():
        relay.lose_commit_of(_audit_row_of("user0"))
        await tally.all((gateway.client().call() for _ in range(calls)), calls)
        await asyncio.wait_for(relay.sprung.wait(), 30)
        # Rows are written in their order, so any repeat is there once a later call's row is.
        await gateway.client("user1").call()
        await _rows_once_written(database_url, "user1", 1, 30)
    rows = await _rows_once_written(database_url, "user0", calls, 0)
    stage.expect_served(tally, "calls")
    stage.expect(rows == calls, f"{rows} rows written")
