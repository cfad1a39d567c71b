import gzip
import io
import json
import math
import os
import random
import stat
import tracemalloc
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa

from gateway.store import StoreError, Vault, open_store, tables
from gateway.store.backup import Archive, restore_backup, restoring, save_backup, writing_backup_file
from tests.gateway.store.test_migrations import HEAD, next_release  # noqa: F401
from tests.support.harness import add_database

KEY, OTHER_KEY = b"k" * 32, b"o" * 32
EVENT = {"time": 1.0, "kind": "call", "action": "tools/call", "outcome": "ok"}

AWKWARD = {
    sa.Boolean: [True, False, True],
    sa.Integer: [7, 2**31 - 1, -1],
    sa.Float: [0.1 + 0.2, math.inf, 1e-300],
    sa.LargeBinary: [bytes(range(256)), b"", b"\n"],
    sa.JSON: [{"é": [10**30, 0.1, "\0\ud800"]}, None, "5"],
    sa.String: ["a\nb\u2028'\"%s :x 😀", "", "5"],
}


def fill(store):
    """Three rows in every table. Equal types get equal values, which satisfies the foreign keys."""

    def value(column, number):
        if column.nullable and number == 2:
            return sa.null()
        return next(values for kind, values in AWKWARD.items() if isinstance(column.type, kind))[number]

    with store.database.write() as connection:
        for table in tables.metadata.sorted_tables:
            for number in range(3):
                connection.execute(table.insert().values({c: value(c, number) for c in table.c}))


def contents(store):
    with store.database.read() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in tables.metadata.tables.items()
        }


def saved(store, **options):
    save_backup(store.database, file := io.BytesIO(), **options)
    return file.getvalue()


def restore(store, data, keys=(KEY,), **options):
    return restore_backup(store.database, Archive(io.BytesIO(data), "the file"), keys, **options)


def edited(data, change):
    """Well-formed gzip around other lines."""
    lines = change([json.loads(line) for line in gzip.decompress(data).splitlines()])
    return gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode())


def replaced(data, old, new):
    text = gzip.decompress(data)
    assert old in text
    return gzip.compress(text.replace(old, new, 1))


@pytest.fixture
def local(tmp_path):
    """`local(name)` opens a further SQLite database."""
    with ExitStack() as stack:

        def open_local(name, **more):
            if not more:
                add_database(tmp_path / name)
            return stack.enter_context(closing(open_store(tmp_path / name, None, **more)))

        yield open_local


@pytest.fixture
def source(local):
    store = local("source")
    store.users.add("ann", ["backend"], admin=True)
    store.keys.add("ann", "digest of her key")
    Vault(store.database, lambda: [KEY]).put("grant", "her token")
    return store


def test_every_value_of_every_table_survives_the_way_there_and_back(store, local):
    fill(first := local("first"))
    there = restore(store, saved(first), allow_unreadable=True)
    restore(last := local("last"), saved(store), allow_unreadable=True)

    assert contents(first) == contents(store) == contents(last)
    assert there.rows == sum(map(len, contents(first).values())) >= 3 * len(tables.metadata.tables)


def test_new_rows_get_ids_after_the_restored_ones(store, source):
    with source.database.write() as connection:
        connection.execute(tables.audit.insert(), [{**EVENT, "id": 1}, {**EVENT, "id": 2**40}])
    restore(store, saved(source))
    store.audit.add([EVENT])
    with store.database.read() as connection:
        assert sorted(connection.scalars(sa.select(tables.audit.c.id))) == [1, 2**40, 2**40 + 1]


def test_a_backup_is_one_moment_and_holds_no_writer_up(store, local):
    store.users.add("ann", [], admin=False)
    before = contents(store)

    class Interrupted(io.BytesIO):
        def write(self, data):
            if not self.tell():
                store.users.add("late", [], admin=False)
                store.keys.add("late", "digest")
            return super().write(data)

    save_backup(store.database, file := Interrupted())
    restore(copy := local("copy"), file.getvalue())
    assert contents(copy) == before != contents(store)


def test_memory_does_not_grow_with_the_rows(store, tmp_path):
    store.audit.add([{**EVENT, "result": "x" * 20_000}] * 3_000)  # 60 MB
    with (tmp_path / "backup").open("w+b") as file:
        tracemalloc.start()
        try:
            rows = save_backup(store.database, file)
            restored = restore_backup(store.database, Archive(file, "it"), [], overwrite=True)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert restored.rows == rows >= 3_000
    assert peak < 30e6


def test_data_is_replaced_only_when_asked(store, source):
    store.users.add("bob", [], admin=False)
    before = contents(store)
    with pytest.raises(StoreError, match=r"already data .*users.*--overwrite"):
        restore(store, saved(source))
    assert contents(store) == before

    restore(store, saved(source), overwrite=True)
    assert contents(store) == contents(source)


def test_another_applications_table_is_neither_saved_nor_dropped(store):
    with store.database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE invoices AS SELECT 42 AS amount")
    data = saved(store)
    assert b"invoices" not in gzip.decompress(data)
    restore(store, data)
    with store.database.read() as connection:
        assert connection.exec_driver_sql("SELECT amount FROM invoices").scalar() == 42


def test_a_file_of_the_first_format_and_schema_is_restored(store):
    """Written out, because every later release must read these very bytes."""
    text = (
        b'{"toolbooth_backup":1,"schema":"0001","created":1790000000.0}\n'
        b'{"type":"table","name":"catalogs","columns":["server","fingerprint","listing"]}\n'
        b'["wiki","v1","dG9vbHM="]\n'
        b'{"type":"end","rows":1}\n'
    )
    restore(store, gzip.compress(text))
    assert store.catalogs.load()["wiki"].listing == b"tools"
    assert Archive(io.BytesIO(saved(store)), "it").header.schema == HEAD


def test_a_later_release_migrates_the_rows_that_it_restores(store, source, next_release):  # noqa: F811
    later = next_release("op.execute(\"UPDATE keys SET digest = 'migrated ' || digest\")")
    restore(store, saved(source, migrations=later), migrations=later)
    with store.database.read() as connection:
        assert connection.scalar(sa.select(tables.keys.c.digest)) == "migrated digest of her key"


def test_a_migration_that_fails_undoes_the_restore(store, source, next_release):  # noqa: F811
    store.users.add("bob", [], admin=False)
    before = contents(store)
    with pytest.raises(StoreError, match="nonsense"):
        restore(store, saved(source), overwrite=True, migrations=next_release("op.execute('nonsense')"))
    assert contents(store) == before


def test_what_a_newer_release_made_is_refused(source, local, next_release):  # noqa: F811
    later = next_release("pass")
    newer = local("newer", migrations=later)
    with pytest.raises(StoreError, match=r"newer release .*schema next.*Upgrade"):
        restore(source, saved(newer, migrations=later), overwrite=True)
    with pytest.raises(StoreError, match=r"newer release .*format 2.*Upgrade"):
        restore(source, gzip.compress(b'{"toolbooth_backup":2}\n'), overwrite=True)
    with pytest.raises(StoreError, match=r"newer release .*into an empty"):
        restore(newer, saved(source), overwrite=True)
    with pytest.raises(StoreError, match=r"newer release .*Back it up with that"):
        saved(newer)


def test_a_column_that_the_format_cannot_hold_stops_the_backup(local, next_release):  # noqa: F811
    later = next_release("op.add_column('tallied', sa.Column('day', sa.Date))")
    with pytest.raises(StoreError, match=r"tallied\.day, of type DATE"):
        saved(local("later", migrations=later), migrations=later)


def test_no_cut_and_no_flipped_bit_goes_unnoticed(source):
    data, flips = saved(source), random.Random(0)
    spoiled = [data[:length] for length in range(len(data))] + [data + data, data + b"more"]
    for place in range(10, len(data) - 10):  # gzip's header and its padding hold no data
        spoiled.append(data[:place] + bytes([data[place] ^ 1 << flips.randrange(8)]) + data[place + 1 :])

    def reading(each):
        try:
            return list(Archive(io.BytesIO(each), "it").batches())
        except StoreError as error:
            return "damaged" if "damaged" in str(error) else error

    whole = reading(data)
    assert whole != "damaged"
    # A flip can name another copy of the same bytes, which does no harm.
    assert all(
        (len(each), reading(each)) == (len(data), whole) for each in spoiled if reading(each) != "damaged"
    )


def test_damage_to_the_formats_number_is_not_taken_for_a_newer_release(source):
    stored = gzip.compress(gzip.decompress(saved(source)), compresslevel=0)
    with pytest.raises(StoreError, match="damaged"):
        Archive(io.BytesIO(stored.replace(b'ackup":1', b'ackup":3', 1)), "it")


def without_table(name):
    return lambda lines: [line for line in lines if not (isinstance(line, dict) and line.get("name") == name)]


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda data: data[:-20], "cut off"),
        (lambda data: edited(data, lambda lines: lines[:-1]), "cut off"),
        (gzip.decompress, "not a Toolbooth backup"),
        (lambda data: edited(data, lambda lines: [x for x in lines if "ann" not in x]), "added or removed"),
        (lambda data: edited(data, without_table("tickets")), "lacks tickets"),
        (lambda data: replaced(data, b'"name":"users"', b'"name":"people"'), "people is not as"),
        (lambda data: replaced(data, b'["ann",', b"["), "does not fit"),
        (lambda data: replaced(data, b'["ann",', b'["bob",'), "rejects a row of keys"),
        (lambda data: replaced(data, b"true", b'"yes"'), "rejects a row of users"),
        (lambda data: replaced(data, b'["grant",', b"[null,"), "sealed value is malformed"),
    ],
)
def test_a_bad_file_changes_nothing(store, source, spoil, why):
    store.users.add("cyd", [], admin=False)
    before = contents(store)
    with pytest.raises(StoreError, match=why):
        restore(store, spoil(saved(source)), overwrite=True)
    assert contents(store) == before


@pytest.mark.parametrize("keys", [[], [OTHER_KEY]])
def test_a_key_that_cannot_open_the_grants_is_refused_unless_allowed(source, local, keys):
    Vault(source.database, lambda: [b"long gone"]).put("expired", "of no use anyway", -1)
    data, target = saved(source), local("target")
    empty = contents(target)
    with pytest.raises(StoreError, match=r"open 1 of .*TOOLBOOTH_SECRET_KEY.*--allow-unreadable"):
        restore(target, data, keys)
    assert contents(target) == empty

    assert restore(target, data, keys, allow_unreadable=True).unreadable == 1
    assert Vault(target.database, lambda: [KEY]).get("grant") == "her token"
    assert restore(target, data, [OTHER_KEY, KEY], overwrite=True).unreadable == 0


def test_a_nul_does_not_stand_in_the_way_of_postgresql(source, tmp_path, postgres_url):
    with source.database.write() as connection:
        connection.execute(tables.audit.insert(), {**EVENT, "detail": "a\0b"})
    with closing(open_store(tmp_path / "server", postgres_url)) as store:
        assert restore(store, saved(source)).mended == 1
        with store.database.read() as connection:
            assert connection.scalar(sa.select(tables.audit.c.detail)) == "a\ufffdb"


def test_a_restore_does_not_drop_a_row_that_is_being_written(source, tmp_path, postgres_url, monkeypatch):
    monkeypatch.setattr(restoring, "LOCK_TIMEOUT_SECONDS", 0.05)
    with closing(open_store(tmp_path / "server", postgres_url)) as store:
        with store.database.write() as connection:
            connection.execute(tables.audit.insert(), EVENT)
            with pytest.raises(StoreError, match="Stop the gateways"):
                restore(store, saved(source))
        assert len(contents(store)["audit"]) == 1


def test_the_file_is_private_and_appears_only_when_complete(source, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    path = folder / "nightly"
    with writing_backup_file(path, overwrite=False) as file:
        save_backup(source.database, file)
        assert not path.exists()
    assert os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600

    earlier = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), writing_backup_file(path, overwrite=True):
        raise KeyboardInterrupt
    assert (list(folder.iterdir()), path.read_bytes()) == ([path], earlier)
