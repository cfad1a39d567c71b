import pytest

from gateway.infra.shares import Tally, has_used_share


def test_a_tally_counts_in_all_and_for_each_holder():
    tally = Tally()
    tally.add("ann", 5)
    tally.add("bob")
    tally.remove("ann", 2)
    assert (tally.total, tally.of("ann"), tally.of("bob"), tally.of("cy")) == (4, 3, 1, 0)


def take_all(tally, holders, limit):
    """The holders take one each in turn, until all are refused."""
    while holders := [each for each in holders if not has_used_share(tally.of(each), tally.total, limit)]:
        for holder in holders:
            if not has_used_share(tally.of(holder), tally.total, limit):
                tally.add(holder)


@pytest.mark.parametrize(("greedy", "each_gets"), [(1, {60}), (2, {37}), (5, {17, 18}), (50, {2, 3})])
def test_holders_who_take_all_they_can_leave_room_for_a_newcomer(greedy, each_gets):
    take_all(tally := Tally(), range(greedy), 120)
    assert {tally.of(holder) for holder in range(greedy)} == each_gets
    assert not has_used_share(0, tally.total, 120)


def test_so_do_holders_who_come_one_after_another():
    tally = Tally()
    for holder in range(80):
        take_all(tally, [holder], 4000)
    assert not has_used_share(0, tally.total, 4000)


@pytest.mark.parametrize("total", [10, 30])
def test_nobody_gets_more_once_the_limit_is_reached_or_lowered(total):
    assert has_used_share(0, total, 10)
