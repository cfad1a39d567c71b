from gateway.catalog.usefulness import levels


def test_a_level_changes_only_when_the_calls_cross_a_power_of_four():
    calls = {("s", str(count)): count for count in (0, 1, 3, 4, 15, 16, 63, 64)}
    assert list(levels(calls).values()) == [1, 1, 2, 2, 3, 3, 4]
