import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.turns import at_once
from gateway.catalog.review import changes
from gateway.catalog.review import ledger as ledgers
from gateway.catalog.review.ledger import COMMON, Ledger, Sighting
from gateway.catalog.review.meaning import digest


def definition(name, text):
    """A text in capitals makes it read-only."""
    return {"name": name, "description": text, "annotations": {"readOnlyHint": text.isupper()}}


class Server:
    def __init__(self, personal=False):
        self.ledger, self._personal, self.last = Ledger(), personal, {}

    def lists(self, owner=COMMON, is_whole=True, **texts):
        listed = {name: definition(name, text) for name, text in texts.items()}
        seen = Sighting(
            owner, owner if self._personal else COMMON, listed, self.last.get(owner, {}), is_whole
        )
        self.ledger, self.last[owner] = at_once(ledgers.after_sighting(self.ledger, seen)), listed
        return changes.summary(self.ledger, ledgers.pending(self.ledger))

    def accept(self):
        self.ledger = ledgers.after_accepting(self.ledger)

    def is_read_only(self, name, text):
        return ledgers.may_be_read_only(self.ledger, name, digest(definition(name, text)))

    def serves_instead(self, owner, name, text):
        accepted = ledgers.accepted_for(self.ledger.versions[name], owner)
        return accepted is not None and accepted.digest == digest(definition(name, text))


def test_changes_are_pending_until_accepted_or_taken_back():
    server = Server()
    assert server.lists(a="one", b="one") == ""
    assert server.lists(a="two", c="one") == "changed: a; new: c; removed: b"
    assert server.lists(a="one", b="one") == ""
    server.lists(a="two", c="one")
    server.accept()
    assert server.lists(a="two", c="one") == ""
    assert server.lists("ann", a="one", b="one") == ""  # her connection is from before
    assert server.lists(a="one", b="one", c="one") == "changed: a; new: b"


def test_a_listing_that_broke_off_is_a_baseline_too_and_removes_nothing():
    server = Server()
    server.lists(a="one", c="one", is_whole=False)
    assert server.lists(a="two", b="one", is_whole=False) == "changed: a; new: b"


def test_a_tool_once_seen_as_not_read_only_stays_so_by_every_way_back():
    for steps in (
        ["ONE", "two", "ONE"],
        ["one", None, "ONE"],
        [None, "one", "TWO"],
        [None, "one", None, "TWO"],
    ):
        server = Server()
        for text in steps:
            pending = server.lists(other="x", **({"a": text} if text else {}))
        assert (pending != "", "a" in server.ledger.writers) == (True, True), steps
        server.accept()
        assert (server.lists(other="x", a=steps[-1]), "a" in server.ledger.writers) == ("", False)
        server.lists(other="x", a="two")
        assert "a" in server.ledger.writers


def test_peoples_differing_listings_raise_no_alarm():
    server = Server(personal=True)
    listings = {
        "ann": {"a": "one", "me": "ann"},
        "bob": {"me": "bob", "b": "one"},
        "cat": {"a": "one", "b": "one"},
    }
    for _ in range(2):
        assert [server.lists(owner, **texts) for owner, texts in listings.items()] == ["", "", ""]
    assert server.lists("ann", b="one", me="ann") == ""  # her rights have changed
    assert server.lists("bob", me="bob, changed") == "changed: me"
    assert server.serves_instead("bob", "me", "bob")
    assert ledgers.accepted_for(server.ledger.versions["me"], "cat") is None


def test_a_newcomer_accepts_no_change_for_the_others():
    server = Server(personal=True)
    for owner in ("ann", "bob"):
        server.lists(owner, a="one")
    assert server.lists("cat", a="two") == ""
    assert server.lists("ann", a="two") == server.lists("dan", a="two") == "changed: a"
    assert server.serves_instead("ann", "a", "one")
    server.accept()
    assert server.lists("bob", a="two") == ""


def test_a_newcomers_version_is_a_change_even_if_what_the_others_had_is_forgotten():
    server = Server(personal=True)
    for owner, text in (("ann", "one"), ("bob", "one"), ("cat", "two")):
        server.lists(owner, a=text)
    server.last.clear()
    assert (server.lists("bob", a="one"), server.lists("ann", a="two")) == ("", "changed: a")


def test_going_back_to_a_replaced_version_is_a_change_for_a_person_too():
    server = Server(personal=True)
    for text in ("one", "two"):
        server.lists("ann", a=text)
    server.accept()
    assert ledgers.is_held(server.ledger.versions["a"], digest(definition("a", "one")), "ann")
    assert server.lists("ann", a="one") == "changed: a"


@pytest.mark.parametrize("flipped", ["ONE", "TWO"])
@pytest.mark.parametrize("first", ["ann", "bob"])
def test_a_tool_can_be_read_only_for_one_person_and_another_persons_cannot_follow_unseen(first, flipped):
    server, listed = Server(personal=True), {"ann": "ONE", "bob": "one"}
    for owner in (first, *listed):
        pending = server.lists(owner, a=listed[owner])
    assert (pending, server.is_read_only("a", "ONE")) == (
        ("", True) if first == "ann" else ("marked read-only: a", False)
    )
    server.accept()
    assert [server.lists(owner, a=text) for owner, text in listed.items()] == ["", ""]
    assert server.is_read_only("a", "ONE")
    assert (server.lists("bob", a=flipped), server.is_read_only("a", flipped)) == ("changed: a", False)
    server.accept()
    assert (server.lists("bob", a=flipped), server.is_read_only("a", flipped)) == ("", True)


def test_where_the_server_cannot_tell_people_apart_they_share_one_baseline():
    server = Server()
    server.lists(a="one")
    assert server.lists("ann", a="two") == server.lists(a="one") == "changed: a"


texts = st.dictionaries(st.sampled_from("ab"), st.sampled_from(["one", "two", "ONE", "TWO"]))
steps = st.lists(st.tuples(st.sampled_from([COMMON, "ann", "bob"]), texts, st.booleans()), max_size=8)


@given(st.booleans(), steps)
@settings(max_examples=1_000)
def test_listing_again_changes_nothing_and_only_accepting_makes_an_owners_tool_read_only(personal, steps):
    server, seen_writing = Server(personal), set()
    for owner, listed, accepts in steps:
        server.lists(owner, **listed)
        once = server.ledger
        server.lists(owner, **listed)
        assert server.ledger == once
        for name, text in listed.items():
            if text.islower():
                seen_writing.add((owner, name))
            elif (owner, name) in seen_writing and not any(accepted for *_, accepted in steps):
                assert not server.is_read_only(name, text)
        if accepts:
            server.accept()
            assert server.lists(owner, **listed) == ""
