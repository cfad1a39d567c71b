from gateway.access.audit import AuditRecord
from gateway.access.audit.backlog import Backlog


def record(user, arguments=None):
    return AuditRecord("call", "tools/call", user=user, arguments=arguments)


def test_whoever_fills_it_loses_their_own_records_and_the_gap_is_recorded():
    backlog = Backlog(6_000)
    for user in ["eve"] * 100 + ["ann"] * 3:
        backlog.add(record(user))
    *kept, gap = backlog.take(100, 1 << 20)
    assert [each.user for each in kept] == ["eve"] * 7 + ["ann"] * 3
    assert (gap.action, gap.target, gap.detail) == ("audit gap", "eve", "93 records were dropped")


def test_arguments_go_before_any_record_does():
    backlog = Backlog(6_000)
    for _ in range(5):
        backlog.add(record("eve", b'"%b"' % (b"x" * 1_998)))
    sizes = [each.arguments for each in backlog.take(100, 1 << 20)]
    assert (len(sizes), len(sizes[0]), sizes[-1]) == (5, 2_000, b'{"omittedBytes":2000}')


def test_people_take_turns_in_a_batch():
    backlog = Backlog(1 << 20)
    for user in ["eve"] * 100 + ["ann"]:
        backlog.add(record(user))
    assert [each.user for each in backlog.take(3, 1 << 20)] == ["eve", "eve", "ann"]
