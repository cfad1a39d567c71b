import json

from gateway.cli.read_only_advice import read_only_advice
from gateway.config import ServerConfig
from tests.support.scripted import tool

ENTRY = ServerConfig(command="x")


def test_the_line_has_exactly_the_names_that_seem_to_read():
    reading = ["getUser", "git_show", "list_[all]*", "search-code"]
    others = ["create_list", "find_and_replace", "get_or_create", "mark_read", "query", "target"]
    others += ["kill_search", "list_append"]
    denying = [
        tool("get_token", annotations={"readOnlyHint": False}),
        tool("read_once", annotations={"destructiveHint": True}),
    ]
    line = read_only_advice("git", ENTRY, [*map(tool, reading + others), *denying]).splitlines()[-1]
    assert json.loads(f"{{{line}}}") == {
        "readOnlyTools": ["getUser", "git_show", "list_[[]all][*]", "search-code"]
    }


def test_there_is_advice_only_while_nobody_has_marked_a_tool():
    assert "s marks no tool read-only" in read_only_advice("s", ENTRY, [tool("deploy")])
    assert not read_only_advice("s", ENTRY, [tool("list"), tool("get", annotations={"readOnlyHint": True})])
    assert not read_only_advice("s", ServerConfig(command="x", read_only_tools=("get",)), [tool("list")])
    assert not read_only_advice("s", ENTRY, [])
