from gateway.catalog.refresh.backlog import Backlog
from tests.support.harness import until


async def test_many_reads_start_in_order_and_not_all_at_once():
    started = []
    backlog = Backlog(lambda server, owner, due: started.append((owner, due.kinds)) or 0)
    for kind in ("tools", "prompts"):
        for number in range(130):
            if kind == "tools" or number == 129:
                backlog.add("s", f"p{number}", [kind], 0)
    assert 0 < len(started) < 130
    await until(lambda: len(started) == 130)
    assert [owner for owner, _ in started] == [f"p{number}" for number in range(130)]
    assert started[-1][1] == {"tools", "prompts"}
