"""A made-up team's GitHub and error tracker. Results have the fields of GitHub's own MCP server."""

import json
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

Record = dict[str, Any]

REPO = {"owner": "acme", "repo": "shop"}
ISSUES, PULL_REQUESTS, ERRORS = 400, 300, 120

_URL = "https://github.com/acme/shop"
_LOGINS = [f"dev-{letter}" for letter in "abcdefghijkl"]
_LABELS = ["bug", "enhancement", "docs", "performance", "security", "question"]
_PARTS = ["checkout", "cart", "search", "invoice", "login", "export", "webhook", "catalog", "refund", "email"]
_FAULTS = ["times out", "returns stale data", "fails silently", "is slow", "loses its state", "shows twice"]
_WHENS = [
    "after a deploy",
    "for large accounts",
    "on a retry",
    "at midnight",
    "with an empty list",
    "on mobile",
]
_EXCEPTIONS = ["KeyError", "TimeoutError", "ValueError", "IntegrityError"]

_PAGING = {"cursor": {"type": "string", "description": "The nextCursor of the page before"}}
_ERROR_TOOLS = [
    {
        "name": "list_errors",
        "description": "List the groups of errors seen in production, 50 a page.",
        "inputSchema": {
            "type": "object",
            "properties": {"status": {"type": "string", "enum": ["unresolved", "resolved"]}, **_PAGING},
        },
        "annotations": {"readOnlyHint": True},
    }
]


class Team:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self.errors = [self._error(number) for number in range(1, ERRORS + 1)]
        self.issues = [self._issue(number) for number in range(ISSUES, 0, -1)]
        self.pulls = [self._pull(number) for number in range(ISSUES + PULL_REQUESTS, ISSUES, -1)]
        self.files = {pull["number"]: self._some(self._file, 1, 6) for pull in self.pulls}
        self.reviews = {pull["number"]: self._some(self._review, 0, 3) for pull in self.pulls}
        self.release = {
            "id": 9001,
            "tag_name": f"v4.{self._random.randint(1, 30)}.0",
            "body": self._prose(),
            "html_url": f"{_URL}/releases/latest",
            "published_at": self._moment(),
            "prerelease": False,
            "draft": False,
            "author": self._user(),
        }

    def servers(self, github: Record) -> Record:
        """`github` has the real server's definitions."""
        errors = {"description": "Production errors", "tools": _ERROR_TOOLS, "call": self._call}
        return {"github": {**github, "call": self._call}, "errors": errors}

    def _call(self, name: str, arguments: Record) -> Record:
        try:
            text = json.dumps(getattr(self, f"tool_{name}")(**arguments), separators=(",", ":"))
        except (AttributeError, KeyError, TypeError) as error:
            text = f"The simulated team has no such tool, method or record: {error}"
            return {"content": [{"type": "text", "text": text}], "isError": True}
        return {"content": [{"type": "text", "text": text}]}

    def tool_list_issues(self, state: str = "", after: str = "0", **given: Any) -> Record:
        wanted = set(given.get("labels", ()))
        found = [each for each in self.issues if state in ("", each["state"])]
        found = [each for each in found if not wanted or wanted & set(each["labels"])]
        end = int(after) + int(given.get("perPage", 30))
        page_info = {"hasNextPage": end < len(found), "endCursor": str(end)}
        issues = _with_fields(found[int(after) : end], given)
        return {"issues": issues, "pageInfo": page_info, "totalCount": len(found)}

    def tool_list_pull_requests(self, state: str = "open", **given: Any) -> list[Record]:
        return _with_fields(
            _page([each for each in self.pulls if state in ("all", each["state"])], given), given
        )

    def tool_pull_request_read(self, method: str, **given: Any) -> object:
        pulls = {pull["number"]: pull for pull in self.pulls}
        tables: Record = {"get": pulls, "get_files": self.files, "get_reviews": self.reviews}
        return tables[method][given["pullNumber"]]

    def tool_update_issue_labels(self, issue_number: int, labels: list[Any], **_: Any) -> Record:
        issue = {each["number"]: each for each in self.issues}[issue_number]
        issue["labels"] = [each["name"] if isinstance(each, dict) else each for each in labels]
        return {"id": str(issue_number), "url": f"{_URL}/issues/{issue_number}"}

    def tool_get_latest_release(self, **_: Any) -> Record:
        return self.release

    def tool_list_errors(self, status: str = "", cursor: str = "0") -> Record:
        found, end = [each for each in self.errors if status in ("", each["status"])], int(cursor) + 50
        return {"errors": found[int(cursor) : end], "nextCursor": str(end) if end < len(found) else None}

    def _error(self, number: int) -> Record:
        pick = self._random.choice
        return {
            "id": f"SHOP-{1000 + number}",
            "title": f"{pick(_EXCEPTIONS)}: {self._title()}",
            "culprit": f"shop.{pick(_PARTS)}.handle",
            "level": pick(["fatal", "error", "error", "warning"]),
            "status": pick(["unresolved", "unresolved", "resolved"]),
            "count": self._random.randint(1, 5_000),
            "lastSeen": self._moment(),
        }

    def _issue(self, number: int) -> Record:
        pick, body = self._random.choice, self._prose()
        if self._random.random() < 0.3:
            body += f"\n\nTracked as {pick(self.errors)['id']}."
        if self._random.random() < 0.2:
            body += f'\n\nTraceback (most recent call last):\n  File "{pick(_PARTS)}.py"\n{pick(_EXCEPTIONS)}'
        return {
            "number": number,
            "title": self._title(),
            "body": body,
            "state": pick(["OPEN", "OPEN", "CLOSED"]),
            "user": {"login": pick(_LOGINS)},
            "labels": self._random.sample(_LABELS, self._random.randint(0, 2)),
            "comments": self._random.randint(0, 9),
            "created_at": self._moment(),
            "updated_at": self._moment(),
        }

    def _pull(self, number: int) -> Record:
        created_at, merged_at = sorted([self._moment(), self._moment()])
        fate = self._random.choices(["open", "merged", "closed"], [2, 12, 1])[0]
        return {
            "number": number,
            "title": f"Fix: {self._title()}",
            "body": self._prose(),
            "state": "open" if fate == "open" else "closed",
            "draft": False,
            "html_url": f"{_URL}/pull/{number}",
            "user": self._user(),
            "head": {"ref": f"fix-{number}", "sha": self._random.randbytes(20).hex()},
            "base": {"ref": "main", "sha": self._random.randbytes(20).hex()},
            "created_at": created_at,
            **({"merged_at": merged_at} if fate == "merged" else {}),
        }

    def _file(self) -> Record:
        pick, lines = self._random.choice, self._random.randint(2, 12)
        folder = self._random.choices(["shop", "tests", "migrations"], [6, 3, 1])[0]
        patch = "".join(f"\n+    {pick(_PARTS)} = load_{pick(_PARTS)}(request)" for _ in range(lines))
        return {
            "filename": f"{folder}/{pick(_PARTS)}_{pick(_PARTS)}.py",
            "status": "modified",
            "additions": lines,
            "changes": lines,
            "patch": f"@@ -1,0 +1,{lines} @@{patch}",
        }

    def _review(self) -> Record:
        return {
            "id": self._random.randint(10**8, 10**9),
            "state": self._random.choice(["APPROVED", "COMMENTED", "CHANGES_REQUESTED"]),
            "body": self._title(),
            "user": self._user(),
            "submitted_at": self._moment(),
        }

    def _user(self) -> Record:
        login = self._random.choice(_LOGINS)
        return {
            "login": login,
            "id": 5000 + _LOGINS.index(login),
            "profile_url": f"https://github.com/{login}",
        }

    def _title(self) -> str:
        return " ".join(map(self._random.choice, (_PARTS, _FAULTS, _WHENS)))

    def _prose(self) -> str:
        return " ".join(f"The {title}." for title in self._some(self._title, 2, 10))

    def _moment(self) -> str:
        since = timedelta(minutes=self._random.randrange(180 * 24 * 60))
        return f"{datetime(2026, 6, 1, tzinfo=UTC) + since:%Y-%m-%dT%H:%M:%SZ}"

    def _some(self, make: Callable[[], Any], least: int, most: int) -> list[Any]:
        return [make() for _ in range(self._random.randint(least, most))]


def _page(records: list[Record], given: Record) -> list[Record]:
    size = int(given.get("perPage", 30))
    start = (int(given.get("page", 1)) - 1) * size
    return records[start : start + size]


def _with_fields(records: list[Record], given: Record) -> list[Record]:
    fields = given.get("fields")
    return [{name: each[name] for name in fields if name in each} for each in records] if fields else records
