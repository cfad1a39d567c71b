"""The tasks. Each has its right answer, the direct calls of a thrifty model, and model-written scripts.

The direct calls take the largest pages and only the fields that they need. Python stands in for the model's
reading of them, so that way makes no slip and spends no token on thought.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count

from benchmarks.tasks.conversation import Conversation
from benchmarks.tasks.team import REPO, Record, Team

_ISSUES, _PULLS, _PULL = "github__list_issues", "github__list_pull_requests", "github__pull_request_read"
_LABEL, _RELEASE, _ERRORS = "github__update_issue_labels", "github__get_latest_release", "errors__list_errors"


@dataclass(frozen=True)
class Task:
    name: str
    question: str
    tools: list[str]
    right_answer: Callable[[Team], object]
    directly: Callable[[Conversation], Awaitable[object]]
    look: str
    """A first script, which shows the shape of the results. The person has made no call yet."""
    script: str
    is_heavy: bool = True
    was_done: Callable[[Team], bool] | None = None
    """For a task that writes: whether the team's data is as it should be afterwards."""


async def _open_issues(chat: Conversation, *fields: str) -> list[Record]:
    issues, after = list[Record](), Record()
    while True:
        page = await chat.read(_ISSUES, **REPO, state="OPEN", perPage=100, fields=fields, **after)
        issues += page["issues"]
        if not page["pageInfo"]["hasNextPage"]:
            return issues
        after = {"after": page["pageInfo"]["endCursor"]}


async def _pulls(chat: Conversation, state: str, *fields: str) -> list[Record]:
    pulls: list[Record] = []
    for number in count(1):
        pulls += await chat.read(_PULLS, **REPO, state=state, perPage=100, page=number, fields=fields)
        if len(pulls) < 100 * number:
            break
    return pulls


def _open(records: Iterable[Record]) -> list[Record]:
    return [each for each in records if each["state"].lower() == "open"]


_LOOK_AT_ISSUES = 'await call("github__list_issues", {"owner": "acme", "repo": "shop", "perPage": 1})'
_LOOK_AT_PULLS = 'await call("github__list_pull_requests", {"owner": "acme", "repo": "shop", "perPage": 1, "state": "closed"})'  # noqa: E501
_READ_OPEN_ISSUES = """
issues, args = [], {"owner": "acme", "repo": "shop", "state": "OPEN", "perPage": 100}
while True:
    page = await call("github__list_issues", args)
    issues += page["issues"]
    if not page["pageInfo"]["hasNextPage"]:
        break
    args["after"] = page["pageInfo"]["endCursor"]
"""


def _label_counts(issues: list[Record]) -> object:
    return Counter(label for issue in issues for label in issue["labels"])


async def _count_labels(chat: Conversation) -> object:
    return _label_counts(await _open_issues(chat, "labels"))


COUNT_LABELS = Task(
    "count issues",
    "How many open issues has each label?",
    [_ISSUES],
    lambda team: _label_counts(_open(team.issues)),
    _count_labels,
    _LOOK_AT_ISSUES,
    _READ_OPEN_ISSUES + 'collections.Counter(label for issue in issues for label in issue["labels"])',
)


def _merges(pulls: list[Record]) -> object:
    return Counter(each["user"]["login"] for each in pulls if each.get("merged_at", "").startswith("2026-10"))


async def _count_merges(chat: Conversation) -> object:
    return _merges(await _pulls(chat, "closed", "user", "merged_at"))


COUNT_MERGES = Task(
    "count merges",
    "How many of each person's pull requests were merged in October 2026?",
    [_PULLS],
    lambda team: _merges(team.pulls),
    _count_merges,
    _LOOK_AT_PULLS,
    """
merged, args = [], {"owner": "acme", "repo": "shop", "state": "closed", "perPage": 100, "page": 1}
while pulls := await call("github__list_pull_requests", args):
    merged += [p["user"]["login"] for p in pulls if p.get("merged_at", "").startswith("2026-10")]
    args["page"] += 1
collections.Counter(merged)
""",
)


def _untracked(errors: list[Record], issues: list[Record]) -> object:
    fatal = [each["id"] for each in errors if (each["level"], each["status"]) == ("fatal", "unresolved")]
    return [error for error in fatal if not any(error in issue["body"] for issue in issues)]


async def _find_untracked(chat: Conversation) -> object:
    page = await chat.read(_ERRORS, status="unresolved")
    errors = page["errors"]
    while page["nextCursor"]:
        page = await chat.read(_ERRORS, status="unresolved", cursor=page["nextCursor"])
        errors += page["errors"]
    return _untracked(errors, await _open_issues(chat, "body"))


JOIN = Task(
    "join",
    "Which unresolved fatal errors does no open issue mention?",
    [_ERRORS, _ISSUES],
    lambda team: _untracked(team.errors, _open(team.issues)),
    _find_untracked,
    f"""
page = await call("errors__list_errors")
[{{k: v[:1] if isinstance(v, list) else v for k, v in page.items()}}, {_LOOK_AT_ISSUES}]
""",
    _READ_OPEN_ISSUES
    + """\
errors, args = [], {"status": "unresolved"}
while True:
    page = await call("errors__list_errors", args)
    errors += page["errors"]
    if not page["nextCursor"]:
        break
    args["cursor"] = page["nextCursor"]
text = " ".join(issue["body"] for issue in issues)
[e["id"] for e in errors if e["level"] == "fatal" and e["id"] not in text]
""",
)


def _migrates(files: list[Record]) -> bool:
    return any(each["filename"].startswith("migrations/") for each in files)


def _is_approved(reviews: list[Record]) -> bool:
    return any(each["state"] == "APPROVED" for each in reviews)


def _unapproved(team: Team) -> object:
    numbers = [each["number"] for each in _open(team.pulls)]
    return [each for each in numbers if _migrates(team.files[each]) and not _is_approved(team.reviews[each])]


async def _find_unapproved(chat: Conversation) -> object:
    """Reviews come first, since they are shorter than files."""
    found = []
    for pull in await _pulls(chat, "open", "number"):
        which = {**REPO, "pullNumber": pull["number"]}
        is_approved = _is_approved(await chat.read(_PULL, method="get_reviews", **which))
        if not is_approved and _migrates(await chat.read(_PULL, method="get_files", **which)):
            found.append(pull["number"])
    return found


FAN_OUT = Task(
    "fan-out",
    "Which open pull requests change a file under migrations/ and have no approval?",
    [_PULLS, _PULL],
    _unapproved,
    _find_unapproved,
    """
repo = {"owner": "acme", "repo": "shop"}
pulls = await call("github__list_pull_requests", {**repo, "perPage": 3, "fields": ["number"]})
[
    (await call("github__pull_request_read", {**repo, "method": m, "pullNumber": p["number"]}))[:1]
    for p in pulls for m in ("get_files", "get_reviews")
]
""",
    """
repo = {"owner": "acme", "repo": "shop"}
async def check(number):
    files, reviews = await asyncio.gather(*[
        call("github__pull_request_read", {**repo, "method": method, "pullNumber": number})
        for method in ("get_files", "get_reviews")
    ])
    migrates = any(f["filename"].startswith("migrations/") for f in files)
    return migrates and not any(r["state"] == "APPROVED" for r in reviews)
numbers = [p["number"] for p in await call("github__list_pull_requests", {**repo, "perPage": 100})]
[n for n, found in zip(numbers, await asyncio.gather(*[check(n) for n in numbers])) if found]
""",
)


def _crashes(issues: list[Record]) -> list[int]:
    return [each["number"] for each in issues if not each["labels"] and "Traceback" in each["body"]]


async def _triage(chat: Conversation) -> object:
    numbers = _crashes(await _open_issues(chat, "number", "labels", "body"))
    for number in numbers:
        await chat.write(_LABEL, **REPO, issue_number=number, labels=["bug"])
    return numbers


TRIAGE = Task(
    "triage",
    "Label as a bug each open issue that has a traceback and no label, and say which.",
    [_ISSUES, _LABEL],
    lambda team: _crashes(_open(team.issues)),
    _triage,
    _LOOK_AT_ISSUES,
    _READ_OPEN_ISSUES
    + """\
numbers = [i["number"] for i in issues if not i["labels"] and "Traceback" in i["body"]]
for n in numbers:
    await call("github__update_issue_labels", {"owner": "acme", "repo": "shop", "issue_number": n, "labels": ["bug"]})
numbers
""",  # noqa: E501
    was_done=lambda team: not _crashes(_open(team.issues)),
)


async def _latest_tag(chat: Conversation) -> object:
    return (await chat.read(_RELEASE, **REPO))["tag_name"]


SINGLE_CALL = Task(
    "single call",
    "What is the latest release's tag?",
    [_RELEASE],
    lambda team: team.release["tag_name"],
    _latest_tag,
    "",
    '(await call("github__get_latest_release", {"owner": "acme", "repo": "shop"}))["tag_name"]',
    is_heavy=False,
)

TASKS = [COUNT_LABELS, COUNT_MERGES, JOIN, FAN_OUT, TRIAGE, SINGLE_CALL]
