"""The team benchmark at a small size: it passes when sessions last, and fails when they do not."""

import sys

import pytest

from benchmarks.load.deployment import KEYWORDS_ONLY
from benchmarks.load.programs import open_bench
from benchmarks.load.report import Checks
from benchmarks.team import Shape, Team

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")


async def test_the_servers_books_show_when_sessions_are_lost(capsys):
    kept, lost = Checks(), Checks()
    async with open_bench() as bench:
        team = await Team.start(bench, Shape(people=2, servers=2, tools=20, rules=True), **KEYWORDS_ONLY)
        await team.arrive()
        await team.call_everything()
        await team.judge(kept)
        assert kept.exit_status == 0, capsys.readouterr().out

        upstream = team.upstreams[0]
        await team.gateway.reload({upstream.name: {**upstream.entry, "headers": {"X-Team": "blue"}}})
        await team.call_everything()
        await team.judge(lost)
    assert lost.exit_status == 1
    assert "FAILED 2 people: calls that met a fresh session: 2" in capsys.readouterr().out
