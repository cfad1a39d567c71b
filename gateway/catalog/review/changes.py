"""Words what is pending, for the admin who decides."""

import difflib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.review import ledger as ledgers
from gateway.catalog.review.ledger import COMMON, REMOVED, Ledger, Version
from gateway.catalog.review.meaning import meaning
from gateway.infra.visible_text import visible

Kind = Literal["new", "changed", "removed", "marked read-only"]

_MOST_COMPARED_LINES = 2_000  # comparing takes time that grows with the square
_NAMES_IN_A_SUMMARY = 5


@dataclass(frozen=True)
class Change:
    tool: str
    """The tool's name, or "" for the server's instructions."""
    kind: Kind
    person: str | None
    """The person in whose listing it was first seen, if it is not in the common one."""
    diff: list[str]

    @property
    def subject(self) -> str:
        return subject(self.tool)


@dataclass(frozen=True)
class Review:
    server: str
    version: str
    changes: list[Change]


def subject(name: str) -> str:
    return visible(name[:200]).replace("\n", "\\n") or "(instructions)"


def kind_of(ledger: Ledger, name: str, version: Version) -> Kind:
    if version.digest == REMOVED:
        return "removed"
    if old := ledgers.accepted_for(ledger.versions[name], version.owner):
        return "marked read-only" if old.digest == version.digest else "changed"
    return "new"


def summary(ledger: Ledger, versions: Iterable[tuple[str, Version]]) -> str:
    """Name some pending versions on one line, such as "changed: a, b; new: c"."""
    by_kind: dict[Kind, list[str]] = {}
    for name, version in versions:
        by_kind.setdefault(kind_of(ledger, name, version), []).append(name)
    return "; ".join(f"{kind}: {_some(sorted(set(names)))}" for kind, names in sorted(by_kind.items()))


def _some(names: list[str]) -> str:
    rest = len(names) - _NAMES_IN_A_SUMMARY
    return ", ".join(map(subject, names[:_NAMES_IN_A_SUMMARY])) + (f" and {rest:,} more" if rest > 0 else "")


def compared_digests(ledger: Ledger) -> set[str]:
    """The digests of the definitions that `review` needs."""
    names = {name for name, _ in ledgers.pending(ledger)}
    return {version.digest for name in names for version in ledger.versions[name]}


def review(server: str, ledger: Ledger, definitions: Mapping[str, JsonObject]) -> Review:
    changes = []
    for name, version in sorted(ledgers.pending(ledger), key=lambda each: each[0]):
        old, kind = ledgers.accepted_for(ledger.versions[name], version.owner), kind_of(ledger, name, version)
        before = definitions.get(old.digest) if old and old.digest != version.digest else None
        diff = _diff(_lines(before), _lines(definitions.get(version.digest)))
        changes.append(Change(name, kind, None if version.owner == COMMON else version.owner, diff))
    return Review(server, ledgers.pending_id(ledger), changes)


def _lines(definition: JsonObject | None) -> list[str]:
    """The definition as lines in which every character can be seen. Its description stands as prose."""
    if definition is None:
        return []
    rest = {key: value for key, value in meaning(definition).items() if key not in ("name", "description")}
    text = json.dumps(json.loads(jsonrpc.encode(rest)), indent=2, sort_keys=True, ensure_ascii=False)
    description = [f"| {line}" for line in str(definition.get("description", "")).split("\n")]
    return [visible(line) for line in (*description, *(text.split("\n") if rest else ()))]


def _diff(before: list[str], after: list[str]) -> list[str]:
    if max(len(before), len(after)) > _MOST_COMPARED_LINES:
        return [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]
