"""The users that credentials stand for, in memory."""

import time
from collections.abc import Callable

from gateway.access.identity.user import User

MAX_PER_USER = 250  # more than a person's sign-ins


class UserCache:
    """Users by the digest of their secret. Each person has their own room, so nobody evicts another."""

    def __init__(self) -> None:
        self._users: dict[str, User] = {}
        self._digests: dict[str, list[str]] = {}  # each person's, oldest first

    def get(self, digest: str) -> User | None:
        return self._users.get(digest)

    def put(self, digest: str, user: User) -> None:
        if digest not in self._users:
            now = time.time()
            self.forget(user.id, lambda known: known.credential.expires <= now)
            theirs = self._digests.setdefault(user.id, [])
            theirs.append(digest)
            if len(theirs) > MAX_PER_USER:
                del self._users[theirs.pop(0)]
        self._users[digest] = user

    def forget(self, name: str, is_affected: Callable[[User], bool]) -> None:
        for digest in self._digests.pop(name, ()):
            if is_affected(self._users[digest]):
                del self._users[digest]
            else:
                self._digests.setdefault(name, []).append(digest)

    def clear(self) -> None:
        self._users.clear()
        self._digests.clear()
