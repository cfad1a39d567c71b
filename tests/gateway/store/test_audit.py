"""Writing audit rows, which travel to the database as one JSON text."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Engine, event

from gateway.access.audit.records import AuditRecord, as_row
from gateway.store.audit import AuditFilter

TEXTS = st.sampled_from(["null", "007", "1e3", '{"a": 1}', "\\u0000", '\0"\\\n', "é😀\ud800"]) | st.text()
RECORDS = st.builds(
    AuditRecord,
    kind=st.just("call"),
    action=TEXTS,
    user=st.none() | TEXTS,
    detail=st.none() | TEXTS,
    arguments=st.sampled_from([None, b"7", b'"x"', b'{"a": ["\\u0000\\n", 1.5, null]}']),
    milliseconds=st.none() | st.floats(0.001, 1e9),
    result_bytes=st.none() | st.integers(0, 2**31 - 1),
    time=st.just(1_798_000_000.25),
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(RECORDS, min_size=1, max_size=5))
def test_rows_come_back_as_they_were_given_and_in_their_order(store, records):
    rows = [as_row(record) for record in records]
    store.audit.add(rows)
    for row, stored in zip(rows, store.audit.latest(AuditFilter(), len(rows)), strict=True):
        milliseconds = row["milliseconds"] and pytest.approx(row["milliseconds"], rel=1e-12)
        assert stored == {**row, "id": stored["id"], "milliseconds": milliseconds}


def test_a_batch_is_one_statement_however_many_rows_it_has(store):
    repeated = []

    def note(connection, cursor, statement, parameters, context, executemany):
        if statement.startswith("INSERT"):
            repeated.append(executemany)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        store.audit.add([as_row(AuditRecord("call", "tools/call"))] * 2_000)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert repeated == [False]
    assert len(list(store.audit.every(AuditFilter()))) == 2_000


def test_a_batch_is_written_once_however_often_its_writer_tries(store):
    for batch in (("a", 1), ("a", 1), ("b", 1), ("a", 2), ("a", 1)):
        store.audit.add([as_row(AuditRecord("call", f"{batch[0]}{batch[1]}"))], batch)
    assert [row["action"] for row in store.audit.every(AuditFilter())] == ["a1", "b1", "a2"]
