import pytest

from index import Document
from tests.index.samples import CREATE_ISSUE, TOOLS, TRACKER


@pytest.mark.parametrize("query", ["send", "SEND", " `Send` ", '"zoo__send"', "\u201csend\u201d"])
async def test_an_exact_name_beats_a_better_match(find, query):
    named = Document("send", "zoo", "Feed the penguins and clean their pool.", aliases=("zoo__send",))
    rival = Document("zoo_send", "send", "Send. Zoo send.")
    assert await find(query, {named, rival}, limit=1) == [named]
    assert await find(f"{query} please", {named, rival}, limit=1) == [rival]


async def test_of_names_that_differ_only_in_case_the_one_typed_comes_first(find):
    twins = {Document("balance", "bank", "Feed the penguins."), Document("Balance", "shop", "The balance.")}
    for twin in twins:
        assert await find(twin.name, twins, limit=1) == [twin]


async def test_a_name_that_is_a_stop_word_is_found(find):
    about = Document("about", "site", "Version and licence.")
    assert await find("about", TOOLS | {about}, limit=1) == [about]


async def test_every_tool_of_that_name_comes_first(find):
    twins = {Document("create_issue", group, "File a ticket.") for group in "abc"}
    assert set(await find("create_issue", TOOLS | twins, limit=4)) == twins | {CREATE_ISSUE}


async def test_a_hidden_tool_is_not_found_even_by_name(find):
    found = await find("create_issue", visible=TOOLS - {CREATE_ISSUE}, limit=1)
    assert [tool.name for tool in found] == ["list_issues"]


@pytest.mark.parametrize("query", ["issue_create", "createIssue", "issues.create", "tracker/issue-create"])
async def test_a_name_is_found_in_another_form_or_order(find, query):
    rival = Document("create_issue_type", "tracker", "Create an issue type, to create issues with.")
    assert await find(query, TOOLS | TRACKER | {rival}, limit=1) == [CREATE_ISSUE]


@pytest.mark.parametrize("name", ["html_to_pdf", "pdf_to_html"])
async def test_the_order_decides_between_names_of_the_same_words(find, name):
    tools = {Document(each, "files", "Convert a document.") for each in ("html_to_pdf", "pdf_to_html")}
    assert (await find(name.replace("_", " "), tools))[0].name == name


@pytest.mark.parametrize("group", ["github", "gitlab", "jira", "linear"])
async def test_a_named_server_comes_first(find, group):
    descriptions = {
        "github": "Create a new issue in a repository.",
        "gitlab": "Open an issue in a project.",
        "jira": "Add a work item with a summary, a type and a priority.",
        "linear": "File a bug.",
    }
    tools = {Document("create_issue", *each) for each in descriptions.items()}
    assert (await find(f"open an issue in {group.title()}", tools | TRACKER))[0].group == group
