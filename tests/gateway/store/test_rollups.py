import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from gateway.access.audit.records import AuditRecord, as_row
from gateway.store import open_store
from gateway.store.rollup_sql import BY_PERSON, BY_TOOL, DAY, FIVE_MINUTES, HOUR
from gateway.store.rollups import RollupFilter


def call(user="ann", outcome="ok", ms=10.0, tool="find", age=0):
    record = AuditRecord("call", "tools/call", outcome, user, server="wiki", target=tool, milliseconds=ms)
    record.time, record.result_bytes = time.time() - age, 100
    return as_row(record)


def totals(store, scope=BY_TOOL, by="tool", span=DAY):
    while store.rollups.catch_up():
        pass
    return {
        key: rollup for (key,), rollup in store.rollups.totals(RollupFilter(span, scope, 0), [by]).items()
    }


def test_rows_are_counted_once_in_every_span_and_scope(store):
    store.audit.add([call(outcome="refused", ms=0.1), call("bob", "error", 900.0, "edit")])
    assert totals(store)["find"].fastest is None
    store.audit.add([call(ms=5.0), call("bob", ms=50.0)])
    totals(store)
    store.audit.add([call(ms=2.0), call(outcome="unavailable", ms=9999.0)])

    for span in (FIVE_MINUTES, HOUR, DAY):
        find = totals(store, span=span)["find"]
        assert (find.count, find.errors, find.warnings, find.result_bytes) == (5, 1, 1, 500)
        assert (find.fastest, find.slowest, sum(find.bins)) == (2.0, 50.0, 3)
        assert {k: t.count for k, t in totals(store, BY_PERSON, "user", span).items()} == {"ann": 4, "bob": 2}
        assert {k: t.errors for k, t in totals(store, "bob", span=span).items()} == {"edit": 1, "find": 0}


def test_several_processes_write_and_count_without_loss_or_double(store, data_dir, database_url):
    def work(_):
        with closing(open_store(data_dir, database_url)) as own:
            for _ in range(8):
                own.audit.add([call() for _ in range(50)])
                own.rollups.catch_up()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert totals(store)["find"].count == 4 * 8 * 50


def test_a_backlog_is_worked_off_in_batches(store):
    store.audit.add([call(f"user{n}") for n in range(3500)])
    assert store.rollups.catch_up()
    assert totals(store)["find"].count == 3500


def test_rows_that_add_to_the_same_totals_go_in_a_larger_batch(store):
    store.audit.add([call()] * 3500)
    assert not store.rollups.catch_up()
    assert totals(store)["find"].count == 3500


def test_totals_expire_with_their_rows_and_counting_goes_on(store):
    store.audit.add([call(age=10 * DAY)] * 3)
    assert totals(store)["find"].count == 3
    assert totals(store, span=HOUR) == {}

    store.audit.delete_before(time.time() - 5 * DAY)
    store.rollups.delete_before(time.time() - 5 * DAY)
    store.audit.add([call()])
    assert totals(store)["find"].count == 1
