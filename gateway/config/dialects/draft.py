from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Draft:
    """One server's entry during translation. A value of the wrong type stays, for validation to report."""

    name: str
    keys: dict[str, Any] = field(repr=False)
    notes: list[str] = field(default_factory=list)
    written_as: dict[str, str] = field(default_factory=dict)
    """The original key in the file, for each key that was renamed."""

    def rename(self, theirs: str, ours: str) -> bool:
        """Rename a key; True if done. If `ours` has another value, `theirs` stays as an unknown key."""
        if self.keys.get(theirs) is None:
            self.keys.pop(theirs, None)
            return False
        if self.keys.get(ours) not in (None, self.keys[theirs]):
            return False
        self.keys = {ours if key == theirs else key: v for key, v in self.keys.items() if key != ours}
        self.written_as[ours] = theirs
        return True

    def drop(self, *keys: str) -> None:
        self.keys = {key: value for key, value in self.keys.items() if key not in keys}

    def rewrite(self, change: Callable[[str], str]) -> None:
        self.keys = rewritten(self.keys, change)

    def add_to(self, key: str, more: dict[str, Any]) -> None:
        """Add members to the object under `key`. Existing members win."""
        present = self.keys.get(key) or {}
        if more and isinstance(present, dict):
            self.keys[key] = {**present, **{k: v for k, v in more.items() if k not in present}}

    def extend(self, key: str, more: list[Any]) -> None:
        if more and isinstance(present := self.keys.get(key) or [], list):
            self.keys[key] = [*present, *more]


def rewritten(value: Any, change: Callable[[str], str]) -> Any:
    """The value with `change` applied to every string in it."""
    if isinstance(value, dict):
        return {key: rewritten(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [rewritten(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
