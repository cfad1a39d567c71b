import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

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
    key_id: str | None = None
    """The key itself, or the one that the person signed in with. A further sign-in inherits it."""
    is_limited: bool = False
    """Whether that key has a tool set or an expiry. Signing in with such a key gains nothing."""
    key_expires: float = math.inf
    """When that key expires. This ends calls under way, which the expiry of a token does not."""


@dataclass(frozen=True, slots=True)
class User:
    id: str
    """The person's name."""
    groups: frozenset[str] = frozenset()
    credential: Credential = Credential()
    admin: bool = False
    service: bool = False
    tool_sets: frozenset[str] = frozenset()
    """The tool sets of the key and of the route. Each narrows what the user may use."""
    teams: frozenset[str] = frozenset()
    """Those of the groups that are GitHub teams, in lower case. GitHub ignores case, so rules must too."""

    def groups_among(self, names: Iterable[str]) -> frozenset[str]:
        """Return those of these group names that the user is in."""
        return frozenset(name for name in names if name in self.groups or name.lower() in self.teams)

    @property
    def scoped_id(self) -> str:
        """What a session or a request's state is bound to, so that it is of no use within other tool sets."""
        return " ".join([self.id, *sorted(self.tool_sets)]) if self.tool_sets else self.id

    def within(self, tool_set: str | None) -> "User":
        """Return the user narrowed to a tool set. That is no admin, since an admin sees every server."""
        return replace(self, admin=False, tool_sets=self.tool_sets | {tool_set}) if tool_set else self


# No person's name has parentheses.
LOCAL_USER = User("(local)", admin=True)
"""The only user when sign-in is off: whoever can reach the loopback address."""

GATEWAY = "(gateway)"
"""The owner of shared connections and credentials."""
