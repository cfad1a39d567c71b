import pytest

from gateway.infra.shares import Tally, has_used_share


def test_a_tally_counts_in_all_and_for_each_holder():
    tally = Tally()
    tally.add("ann", 5)
    tally.add("bob")
    tally.remove("ann", 2)
    assert (tally.total, tally.of("ann"), tally.of("bob"), tally.of("cy")) == (4, 3, 1, 0)


@pytest.mark.parametrize(("greedy", "each_gets"), [(1, 60), (2, 40), (5, 20), (59, 2)])
def test_holders_who_take_all_they_can_leave_room_for_a_newcomer(greedy, each_gets):
    tally = Tally()
    for _ in range(120):
        for holder in range(greedy):
            if not has_used_share(tally.of(holder), tally.total, 120):
                tally.add(holder)
    assert {tally.of(holder) for holder in range(greedy)} == {each_gets}
    assert not has_used_share(0, tally.total, 120)
