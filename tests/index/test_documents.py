from dataclasses import replace

import pytest

from index import Document
from index.documents import MAX_PHRASES, passages
from index.text import MAX_FIELD_CHARS
from tests.index.samples import FORECAST, SEND_MESSAGE, TOOLS


def test_a_tool_is_embedded_whole_and_by_its_first_sentence():
    tool = Document("getStatus", "my-web", "Ask v1.2 how it is. Pass an id.")
    [((whole, _), (headline, _))] = passages(tool)
    assert whole == "my web get Status: Ask v1.2 how it is. Pass an id."
    assert headline == "get Status: Ask v1.2 how it is."


def test_what_is_embedded_is_bounded():
    long = "x " * MAX_FIELD_CHARS
    found = passages(Document(long, long, long, phrases=(long,) * 100))
    assert len(found) == 1 + MAX_PHRASES
    assert max(len(text) for passage in found for text, _ in passage) == MAX_FIELD_CHARS


@pytest.mark.parametrize("query", ["page the on-call engineer", "who can page on-call?"])
async def test_a_phrase_finds_its_tool(find, query):
    tool = replace(SEND_MESSAGE, phrases=(" ", "announce a release", "page the on-call engineer"))
    rival = Document("get_page", "wiki", "Read a page of the engineering wiki.")
    assert await find(query, TOOLS | {rival}, limit=1) == [rival]
    assert await find(query, TOOLS - {SEND_MESSAGE} | {rival, tool}, limit=1) == [tool]


async def test_phrases_match_by_meaning_and_dilute_neither_each_other_nor_the_description(hybrid):
    tool = replace(FORECAST, phrases=("book a holiday", "feed the dog", "renew my passport"))
    tools = TOOLS - {FORECAST} | {tool}
    index = await hybrid(tools)
    for query in ("reserve vacation", "puppy food", "will it rain tomorrow?"):
        ranking = await index.search(query, tools, 5)
        assert (ranking.documents, ranking.weak) == ([tool], False)


async def test_a_new_phrase_embeds_only_itself(open_index, stand_in):
    index = open_index(stand_in.load)
    await index.settled()
    stand_in.embedded.clear()
    index.replace(TOOLS - {FORECAST} | {replace(FORECAST, phrases=("umbrella",))})
    await index.settled()
    assert stand_in.embedded == ["umbrella"]
