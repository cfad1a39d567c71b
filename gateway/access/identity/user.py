import math
import re
from dataclasses import dataclass

USER_NAME = re.compile(r"\w[\w.@+-]{0,127}")


@dataclass(frozen=True, slots=True)
class Credential:
    """The key or token that authenticated a request."""

    id: str = ""
    """The id of the key or grant. A grant's id stays the same when its tokens are refreshed."""
    client: str = ""
    resource: str | None = None
    """The resource URL that a token was issued for. None for a key, which works on every route."""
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
"""The only user when sign-in is off: whoever can reach the loopback address."""

GATEWAY = "(gateway)"
"""The owner of shared connections and credentials."""
