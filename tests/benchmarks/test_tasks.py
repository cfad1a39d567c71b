"""The benchmark of whole tasks, with stand-ins for GitHub's definitions, which are not in this repository."""

from dataclasses import replace

import pytest

from benchmarks.load.report import Checks
from benchmarks.tasks.__main__ import do
from benchmarks.tasks.tasks import TASKS, TRIAGE
from tests.support.scripted import tool

READS = ("list_issues", "list_pull_requests", "pull_request_read", "get_latest_release")
GITHUB = {
    "tools": [
        tool("update_issue_labels"),
        *(tool(name, annotations={"readOnlyHint": True}) for name in READS),
    ]
}


async def exit_status(task, by_script):
    checks = Checks()
    await do(task, GITHUB, 2, checks, by_script=by_script, tool_search={"model": "keyword"})
    return checks.exit_status


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
async def test_both_ways_give_the_right_answer(task):
    assert [await exit_status(task, way) for way in (False, True)] == [0, 0]


async def test_a_script_that_only_names_the_issues_is_wrong():
    lazy = replace(TRIAGE, script=TRIAGE.script.replace("for n in numbers", "for n in []"))
    assert await exit_status(lazy, True) == 1
