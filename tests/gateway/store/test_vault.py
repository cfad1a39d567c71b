from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from gateway.store import Vault
from gateway.store.tables import vault as table
from gateway.store.vault import decrypt

OLD, NEW = b"o" * 64, b"n" * 64


@pytest.fixture
def vault(store):
    return Vault(store.database, lambda: [OLD])


def test_a_value_opens_only_in_its_own_row(store, vault):
    vault.put("ann", "her token")
    vault.put("bob", "his token")
    with store.database.write() as connection:
        hers = connection.scalar(select(table.c.sealed).where(table.c.name == "ann"))
        connection.execute(update(table).values(sealed=hers))
    assert (b"token" in hers, vault.get("ann"), vault.get("bob")) == (False, "her token", None)


def test_the_stored_format_stays_readable():
    sealed = bytes.fromhex("015a837c3684ff2998fc12c4bd63709521773f9de37c9f6f063fad393428012b9564c4a674c0")
    assert decrypt([OLD], "ann", sealed) == "her token"


def test_of_many_swaps_at_once_one_wins(vault):
    for before, after in ((None, "first"), ("first", None)):
        with ThreadPoolExecutor(6) as pool:
            outcomes = [pool.submit(vault.swap, "row", before, after) for _ in range(6)]
        assert (sum(outcome.result() for outcome in outcomes), vault.get("row")) == (1, after)


def test_an_expired_value_is_absent(store, vault):
    vault.put("brief", "x", -1)
    vault.put("lasting", "y")
    assert (vault.get("brief"), vault.swap("brief", "x", "z")) == (None, False)
    store.delete_expired()
    assert vault.reencrypt() == (1, 0)


def test_a_wrong_key_destroys_nothing_and_says_so(store, vault, caplog):
    vault.put("ann", "her token")
    stranger = Vault(store.database, lambda: [NEW])
    assert (stranger.get("ann"), stranger.reencrypt(), vault.get("ann")) == (None, (1, 1), "her token")
    assert "TOOLBOOTH_PREVIOUS_SECRET_KEY" in caplog.text
    assert Vault(store.database, lambda: [NEW, OLD]).reencrypt() == (1, 0)
    assert (stranger.get("ann"), vault.get("ann")) == ("her token", None)
