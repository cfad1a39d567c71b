import re

from hypothesis import given
from hypothesis import strategies as st

from gateway.catalog import uris
from gateway.upstream.names import exposed_names, prefixes

awkward = st.text("ab_-. é/:議", min_size=1, max_size=5)
names = st.lists(
    awkward | st.text(min_size=1, max_size=80) | awkward.map(lambda end: "x" * 60 + end), unique=True
)


def all_names(servers, tools, length):
    return {
        (server, tool): name
        for server, prefix in prefixes(servers, length).items()
        for tool, name in exposed_names(prefix, tools, length).items()
    }


@given(names, names, st.integers(32, 64), st.randoms())
def test_names_are_safe_short_distinct_and_independent_of_order(servers, tools, length, random):
    exposed = all_names(servers, tools, length)
    assert len(set(exposed.values())) == len(servers) * len(tools)
    for (server, _), name in exposed.items():
        assert re.fullmatch(rf"[A-Za-z0-9_-]{{4,{length}}}", name)
        assert name.partition("__")[0] == prefixes(servers, length)[server]
    assert (
        all_names(random.sample(servers, len(servers)), random.sample(tools, len(tools)), length) == exposed
    )


@given(names)
def test_a_clean_name_stays_itself_whatever_its_neighbours(others):
    assert all_names({"git_hub", *others}, {"a_b", *others}, 50)["git_hub", "a_b"] == "git_hub__a_b"


def test_known_names():
    """Exposed names must not change between releases, because clients keep approvals by name."""
    assert all_names(["my.db", "Café Notes"], ["a:b/c"], 50) == {
        ("my.db", "a:b/c"): "my_db__a_b_c",
        ("Café Notes", "a:b/c"): "Cafe_Notes__a_b_c",
    }
    assert all_names(["a"], ["b__c"], 50) == {("a", "b__c"): "a__b__c"}
    assert all_names(["a__b"], ["c"], 50) == {("a__b", "c"): "a_b__c"}
    assert prefixes(["team.wiki", "team wiki", "議事録"], 50) == {
        "team.wiki": "team_wiki_2f841f",
        "team wiki": "team_wiki_fa7a8b",
        "議事録": "c50d77",
    }
    assert exposed_names("github", ["x" * 43], 50) == {"x" * 43: f"github__{'x' * 35}_66da43"}


@given(st.text() | st.text().map("ui://".__add__))
def test_any_uri_comes_back_from_its_exposed_form(uri):
    exposed = uris.expose("my_db", uri)
    assert uris.split(exposed) == ("my_db", uri)
    assert exposed.startswith("ui://my_db/" if uri.startswith("ui://") else "toolbooth://my_db/")
