"""Why a server cannot be used, as values. Whoever shows one makes the text."""

from dataclasses import dataclass, field
from time import monotonic

from adapters.protocol.errors import FailureKind


@dataclass(frozen=True)
class Failure:
    """What went wrong with a server. No field holds a secret."""

    server: str
    problem: str
    """The phrase that follows the server's name in the text, such as "is down"."""
    reason: str = ""
    kind: FailureKind = "other"
    advice: str = ""
    stderr: str = ""
    """The last lines of stderr from a child process that failed to start."""
    http_status: int | None = None
    time: float = field(default_factory=monotonic, compare=False, repr=False)

    def cause(self, *, stderr: bool = True) -> str:
        return f"{self.reason} (stderr: {self.stderr})" if stderr and self.stderr else self.reason

    def text(self, *, stderr: bool = True, advice: bool = True) -> str:
        cause = self.reason and f": {self.cause(stderr=stderr)}"
        return f'The server "{self.server}" {self.problem}{cause}. {self.advice if advice else ""}'.rstrip()


class Unavailable(Exception):
    """A request could not be made, or got no answer."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.text())
        self.failure = failure


class Down(Unavailable):
    """A request could not be made, because its connection does not open."""


class AuthRequired(Exception):
    """A request did not run, and will not until somebody links an account to the server."""

    def __init__(self, server: str) -> None:
        super().__init__(server)
        self.server = server
