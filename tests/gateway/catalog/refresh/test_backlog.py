import asyncio

from gateway.catalog.refresh.backlog import READS_AT_ONCE, Backlog, Read
from tests.support.harness import until


async def test_a_few_reads_run_at_once_in_order_and_a_hung_server_delays_no_other():
    started, answers = {"hung": [], "fine": []}, {"hung": asyncio.Event(), "fine": asyncio.Event()}

    def start(server, owner, due):
        started[server].append((owner, due.kinds))
        return Read(0, answers[server].wait)

    backlog, people = Backlog(start), [f"p{number}" for number in range(30)]
    answers["fine"].set()
    for server in started:
        for owner in people:
            backlog.add(server, owner, ["tools"], 0)
    backlog.add("fine", people[-1], ["prompts"], 0)
    await until(lambda: len(started["fine"]) == 30)
    assert [owner for owner, _ in started["fine"]] == people
    assert started["fine"][-1][1] == {"tools", "prompts"}
    assert len(started["hung"]) == READS_AT_ONCE
    await backlog.close()
