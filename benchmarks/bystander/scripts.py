"""Cases in which people's scripts take all that they can."""

from benchmarks.bystander.stage import Stage
from benchmarks.load.deployment import STDIO_ENTRY
from benchmarks.load.tally import Tally


async def _run_by_all(stage: Stage, code: str, people: int = 8, each: int = 5) -> Tally:
    await stage.serve({"child": STDIO_ENTRY}, people)
    tally = Tally()
    async with stage.watched():
        await tally.all((client.run_script(code) for client in stage.clients() * each), people * each)
    return tally


async def endless_scripts(stage: Stage) -> None:
    """8 people each run 5 endless loops"""
    stage.expect_served_or_limited(await _run_by_all(stage, "while True: pass"), "scripts")


async def greedy_scripts(stage: Stage) -> None:
    """8 people each run 5 scripts that fill their memory"""
    code = 'rows = []\nwhile True: rows.append("x" * 100_000)'
    stage.expect_served_or_limited(await _run_by_all(stage, code), "scripts")


async def calling_scripts(stage: Stage) -> None:
    """8 people each run 5 scripts of 500 calls"""
    code = 'len(await asyncio.gather(*[call("child__echo", {"text": "x"}) for _ in range(500)]))'
    stage.expect_served_or_limited(await _run_by_all(stage, code), "scripts")


async def wordy_scripts(stage: Stage) -> None:
    """one person runs 5 scripts that each give 200,000 numbers, the most allowed"""
    stage.expect_served_or_limited(await _run_by_all(stage, "[1] * 200_000", people=1), "scripts")
