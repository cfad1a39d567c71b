from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from gateway.store import open_store
from gateway.store.catalogs import CachedCatalog


def test_a_catalog_survives_a_restart_byte_for_byte(store, data_dir, database_url):
    listing = bytes(range(256)) * 8192
    store.catalogs.save("議事録 'wiki'", "v1", listing)
    store.close()

    with closing(open_store(data_dir, database_url)) as reopened:
        loaded = reopened.catalogs.load()

    assert loaded == {"議事録 'wiki'": CachedCatalog("v1", listing)}
    assert type(loaded["議事録 'wiki'"].listing) is bytes


def test_saving_again_replaces_only_that_server(store):
    store.catalogs.save("wiki", "v1", b"old")
    store.catalogs.save("Wiki", "v1", b"other")
    store.catalogs.save("wiki", "v2", b"new")

    assert store.catalogs.load() == {
        "wiki": CachedCatalog("v2", b"new"),
        "Wiki": CachedCatalog("v1", b"other"),
    }


def test_forget_removes_just_the_named_servers(store):
    for name in "abc":
        store.catalogs.save(name, "v1", b"")

    store.catalogs.forget([])
    store.catalogs.forget({"a", "c", "never saved"})

    assert list(store.catalogs.load()) == ["b"]


def test_threads_may_save_the_same_server_at_once(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.catalogs.save(f"s{n % 2}", str(n), str(n).encode()), range(40)))

    loaded = store.catalogs.load()
    assert set(loaded) == {"s0", "s1"}
    assert all(catalog.listing.decode() == catalog.fingerprint for catalog in loaded.values())
