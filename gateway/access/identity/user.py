import math
import re
from dataclasses import dataclass

USER_NAME = re.compile(r"\w[\w.@+-]{0,127}")


@dataclass(frozen=True, slots=True)
class Credential:
    """What a request was let in with."""

    id: str = ""
    """A key's id, or a grant's, which stays the same when its tokens are refreshed."""
    client: str = ""
    resource: str | None = None
    """What a token was issued for. A key works on every route."""
    expires: float = math.inf


@dataclass(frozen=True, slots=True)
class User:
    id: str
    """The person's name."""
    groups: frozenset[str] = frozenset()
    credential: Credential = Credential()
    admin: bool = False


# No person's name has parentheses.
LOCAL_USER = User("(local)", admin=True)
"""Without sign-in there is one user: whoever can reach the loopback address."""

GATEWAY = "(gateway)"
"""The owner of the connections and credentials that are nobody's own."""
