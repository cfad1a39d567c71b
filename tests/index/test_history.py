from dataclasses import replace

import numpy as np
import pytest

from index import (
    MAX_EXAMPLES,
    MAX_EXAMPLES_PER_PERSON,
    MAX_EXAMPLES_PER_TOOL,
    MAX_EXAMPLES_PER_TOOL_AND_PERSON,
    Example,
    ToolKey,
)
from index.embedders import encode_vector, unit_vectors
from index.history import History, learned_similarity
from index.meaning import Meaning
from tests.index.samples import CREATE_ISSUE, FORECAST, READ_FILE, SEND_MESSAGE, TOOLS, TRACKER

ALL = TOOLS | TRACKER
JARGON = "wake up whoever is on call"
ORDINARY = ["will it rain tomorrow?", "show what a file says", "close an issue", "report a new bug"]


@pytest.fixture
async def index(hybrid):
    return await hybrid(ALL)


async def example(index, query, tool, person="first"):
    asked = (await index.search(query, ALL, 5)).query
    return Example(asked.model, tool.key, person, asked.vector)


async def hits(index, query, visible=ALL, limit=5):
    return (await index.search(query, visible, limit)).documents


async def test_one_use_teaches_a_query_and_its_rewordings(index):
    queries = JARGON, "wake the on-call person"
    assert all([(await index.search(query, ALL, 5)).weak for query in queries])
    assert SEND_MESSAGE not in await hits(index, JARGON)
    index.add_examples([await example(index, JARGON, SEND_MESSAGE)])
    for query in queries:
        ranking = await index.search(query, ALL, 5)
        assert (ranking.documents[0], ranking.weak) == (SEND_MESSAGE, False)


async def test_a_tool_enters_a_full_list_of_good_hits_but_leads_it_only_when_people_agree(index):
    query = "I am done with this issue, so close it"
    before = await hits(index, query)
    assert len(before) == 5
    assert FORECAST not in before
    index.add_examples([await example(index, query, before[0]), await example(index, query, FORECAST)])
    assert FORECAST in (await hits(index, query))[1:]
    index.replace_examples([await example(index, "I am done with it", FORECAST, person) for person in "abc"])
    assert (await hits(index, "I am done with it"))[0] == FORECAST


async def test_guesses_count_only_where_several_agree_and_more_do_not_use_another_tool(index):
    async def guesses(query, people):
        return [replace(await example(index, query, SEND_MESSAGE, each), is_guess=True) for each in people]

    index.add_examples([*await guesses(JARGON, "aab"), *await guesses("close an issue", "cde")])
    assert SEND_MESSAGE not in await hits(index, JARGON)
    index.add_examples(await guesses("wake the on-call person", "c"))
    assert SEND_MESSAGE in await hits(index, JARGON)
    index.add_examples([await example(index, JARGON, CREATE_ISSUE, person) for person in "wxyz"])
    assert SEND_MESSAGE not in await hits(index, JARGON)


async def test_guesses_do_not_push_out_what_was_learned(index):
    index.add_examples([await example(index, JARGON, SEND_MESSAGE)])
    for number in range(MAX_EXAMPLES_PER_TOOL_AND_PERSON):
        index.add_examples([replace(await example(index, f"rain {number}", SEND_MESSAGE), is_guess=True)])
    assert SEND_MESSAGE in await hits(index, JARGON)


async def test_a_hidden_tool_stays_hidden(index):
    index.add_examples([await example(index, JARGON, SEND_MESSAGE)])
    assert SEND_MESSAGE not in await hits(index, JARGON, ALL - {SEND_MESSAGE})


async def test_examples_outlast_a_new_description_and_a_tools_absence(index):
    index.add_examples([await example(index, JARGON, SEND_MESSAGE)])
    index.replace(TRACKER)
    assert SEND_MESSAGE not in await hits(index, JARGON)
    changed = replace(SEND_MESSAGE, description="Write to a room.")
    index.replace(TRACKER | {changed})
    assert (await hits(index, JARGON, TRACKER | {changed}))[0] == changed


async def test_examples_can_be_given_before_the_model_loads(index, open_index, minilm):
    restarted = open_index(lambda: minilm, ALL)
    stored = await example(index, JARGON, SEND_MESSAGE)
    restarted.replace_examples([replace(stored, model="another", tool=FORECAST.key), stored])
    await restarted.settled()
    found = await hits(restarted, JARGON)
    assert found[0] == SEND_MESSAGE
    assert FORECAST not in found


async def test_replacing_and_clearing_forget(index):
    before = await hits(index, JARGON)
    index.add_examples([await example(index, JARGON, SEND_MESSAGE)])
    index.replace_examples([await example(index, JARGON, FORECAST)])
    assert await hits(index, JARGON) == [FORECAST, *before]
    index.clear_examples()
    assert await hits(index, JARGON) == before


@pytest.mark.parametrize(
    "vector", [b"", b"odd", b"\xff" * 1536, bytes(1536), np.float32(1).tobytes()], ids=len
)
async def test_a_damaged_example_does_not_stop_the_next(index, vector):
    good = await example(index, JARGON, SEND_MESSAGE)
    index.add_examples([replace(good, tool=FORECAST.key, vector=vector), good])
    found = await hits(index, JARGON)
    assert found[0] == SEND_MESSAGE
    assert FORECAST not in found


async def test_keywords_alone_give_nothing_to_learn_from(open_index):
    assert (await open_index(None).search("forecast", TOOLS, 5)).query is None


async def test_one_person_cannot_capture_unrelated_queries(index):
    before = [await hits(index, query) for query in ORDINARY]
    bait = ["help me", "do something", "find a tool", "I need information", "can you do this for me?", JARGON]
    index.add_examples([await example(index, query, SEND_MESSAGE) for query in bait] * 200)
    assert [await hits(index, query) for query in ORDINARY] == before


@pytest.mark.parametrize("query", ["weather forecast for tomorrow", "read a text file"])
async def test_repeating_a_wrong_tool_does_not_put_it_before_a_clear_answer(index, query):
    [right] = await hits(index, query, limit=1)
    index.add_examples([await example(index, query + "!" * n, CREATE_ISSUE) for n in range(20)])
    assert (await hits(index, query))[0] == right
    assert await hits(index, query, limit=1) == [right]


@pytest.mark.parametrize("people", [1, 30])
@pytest.mark.parametrize("query", ORDINARY)
async def test_teaching_every_wrong_tool_does_not_bury_the_right_one(index, query, people):
    [right] = await hits(index, query, limit=1)
    lie = await example(index, query, right)
    index.add_examples(
        replace(lie, tool=t.key, person=str(n)) for t in sorted(ALL - {right}) for n in range(people)
    )
    assert right in await hits(index, query)


async def test_teaching_a_tool_nonsense_does_not_lower_it(index):
    before = await hits(index, "report a new bug")
    index.add_examples([await example(index, f"bake {n} loaves", before[0]) for n in range(10)])
    assert await hits(index, "report a new bug") == before


async def test_an_exact_name_beats_any_history(index):
    index.add_examples([await example(index, "readFile", FORECAST, str(n)) for n in range(30)])
    assert (await hits(index, "readFile"))[0] == READ_FILE


def direction(number):
    """Each is unrelated to nearly all others."""
    return unit_vectors(np.random.default_rng(number).normal(size=64), (64,))


def remembers(history, number, tool):
    votes = history.votes(Meaning("model", direction(number)[None], 0.0), lambda key: key == tool)
    return tool in votes and any(np.array_equal(direction(number), each) for each in votes[tool].vectors)


@pytest.mark.parametrize(
    ("cap", "tools", "people"),
    [
        (MAX_EXAMPLES_PER_TOOL_AND_PERSON, 1, 1),
        (MAX_EXAMPLES_PER_TOOL, 1, 100),
        (MAX_EXAMPLES_PER_PERSON, 1000, 1),
        (MAX_EXAMPLES, 1000, 101),
    ],
)
def test_past_a_cap_the_oldest_example_goes(cap, tools, people):
    examples = [
        Example("model", ToolKey("group", str(n % tools)), str(n % people), encode_vector(direction(n)))
        for n in range(cap + 2)
    ]
    history = History()
    # The first comes again, which takes no room and makes it the newest.
    history.add([*examples[:cap], examples[0], *examples[cap:]])
    kept = {n: remembers(history, n, examples[n].tool) for n in (0, 1, 2, 3, cap + 1)}
    assert kept == {0: True, 1: False, 2: False, 3: True, cap + 1: True}


def test_one_persons_flood_leaves_the_examples_of_others():
    tool, history = ToolKey("group", "name"), History()
    history.add(
        Example("model", tool, "flood" if n else "other", encode_vector(direction(n))) for n in range(500)
    )
    assert remembers(history, 0, tool)


@pytest.mark.parametrize("unrelated", [0.0, 0.75])
def test_many_unrelated_examples_add_up_to_nothing_under_any_model(unrelated):
    shared, own = np.full((10, 1), unrelated**0.5), np.eye(10) * (1 - unrelated) ** 0.5
    vectors = np.hstack([shared, own]).astype(np.float32)
    meaning = Meaning("model", vectors[:1], unrelated)
    assert learned_similarity(meaning, vectors[1], vectors[2:]) <= 0
    assert learned_similarity(meaning, vectors[1], vectors[[0, 2, 3]]) > 0.9
