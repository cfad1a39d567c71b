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

    def add_to(self, key: str, more: dict[str, Any]) -> None:
        """Add members to the object under `key`. Existing members win."""
        present = self.keys.get(key) or {}
        if more and isinstance(present, dict):
            self.keys[key] = {**present, **{k: v for k, v in more.items() if k not in present}}

    def extend(self, key: str, more: list[Any]) -> None:
        if more and isinstance(present := self.keys.get(key) or [], list):
            self.keys[key] = [*present, *more]
