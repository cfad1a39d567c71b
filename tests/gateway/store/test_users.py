from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from gateway.store import open_store
from gateway.store.revocations import Revocations


def test_a_person_is_their_issuer_and_subject_whatever_they_are_called(tmp_path, database):
    with (
        closing(open_store(tmp_path, database.get("TOOLBOOTH_DATABASE_URL"))) as store,
        ThreadPoolExecutor(4) as pool,
    ):
        store.users.add("ann", ["admins"])
        at_once = pool.map(lambda _: store.users.signed_in("one", "1", {}, "ann").name, range(4))
        assert set(at_once) == {"ann-2"}
        assert store.users.signed_in("two", "1", {}, "ann").name == "ann-3"
        assert store.users.signed_in("one", "2", {}, None) is None
        assert Revocations(store.database).recent() == {}
        renamed = store.users.signed_in("one", "1", {"groups": ["new"]}, "anna")
        assert (renamed.name, renamed.groups, renamed.profile) == ("ann-2", [], {"groups": ["new"]})
        assert [revocation.user for revocation in Revocations(store.database).recent().values()] == ["ann-2"]
