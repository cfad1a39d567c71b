from dataclasses import replace

import pytest

from gateway.catalog.search.lessons import (
    FOLLOW_SECONDS,
    Followed,
    LookedUp,
    Searched,
    after_call,
    after_lookup,
    after_search,
    lessons,
)


def search(time, hits, **more):
    return Searched("ann", time, "m", b"", [("s", hit) for hit in hits], **more)


def taught(name, searches, now=9):
    return [(lesson.search.time, lesson.is_guess) for lesson in lessons(("s", name), searches, now)]


@pytest.mark.parametrize(
    ("name", "now", "expected"),
    [
        ("a", 3, [(1, False)]),
        ("b", 3, [(2, False)]),
        ("c", 3, [(2, True)]),
        ("a", FOLLOW_SECONDS + 3, []),
    ],
)
def test_a_call_belongs_to_the_search_that_ranked_its_tool_highest(name, now, expected):
    assert taught(name, [search(1, "ab"), search(2, "ba")], now) == expected


def test_a_look_up_is_evidence_for_the_latest_search_and_that_tool_alone():
    searches = after_lookup([search(1, "a"), search(2, "b")], LookedUp("ann", frozenset({("s", "c")})))
    assert (taught("c", searches), taught("d", searches)) == ([(2, False)], [(2, True)])


def test_every_try_at_one_thing_learns_and_a_search_for_another_does_not():
    searches = [search(1, "a"), search(2, ""), search(3, "", retries=2), search(4, "b", retries=3)]
    assert taught("b", searches) == [(4, False), (3, False), (2, False)]


def test_after_a_guess_a_search_can_still_teach_one_of_its_hits_until_the_next_search():
    searches = after_call([search(1, "a")], Followed("ann", 1, ("s", "c"), closes=False))
    assert (taught("a", searches), taught("d", searches)) == ([(1, False)], [])
    assert after_call(searches, Followed("ann", 1, ("s", "a"))) == []
    assert after_search(searches, following := replace(search(2, "b"), retries=1)) == [following]
