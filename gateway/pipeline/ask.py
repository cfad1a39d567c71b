"""How a step asks the person to open a page. Only `endpoint/` words that for an era.

In the modern era the client repeats the request with the person's action, which the endpoint binds to the
user, the route and the arguments, and hands over in `Request.answers`. A legacy client just repeats it.
"""

from dataclasses import dataclass

from adapters.protocol import mcp
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.audit import Outcome
from gateway.pipeline.call import CallError, Request

CONNECT_TOPIC = "toolbooth-connect"
ACCEPTED_WAIT_SECONDS = 45.0
"""How long a call waits after "accept", which only means the page was opened. Clients give up at 60 s."""

_METHODS_THAT_ASK = ("tools/call", "prompts/get", "resources/read")


@dataclass(frozen=True)
class Prompt:
    topic: str
    subject: str
    """What the page is about: the server to connect, or the id of the request to approve."""
    url: str
    message: str
    """The message that the client shows the person."""
    text: str
    """The text for the model if the client cannot ask. It holds the URL."""

    def as_params(self) -> JsonObject:
        return {"mode": "url", "url": self.url, "message": self.message}


class PageToOpen(CallError):
    """The call cannot run until the person has visited the prompt's page."""

    def __init__(self, outcome: Outcome, prompt: Prompt) -> None:
        super().__init__(outcome, prompt.text)
        self.prompt = prompt


class UrlElicitationRequired(PageToOpen):
    """The client can show the page's link to the person itself, and then repeats the call."""


def ask(request: Request, outcome: Outcome, prompt: Prompt) -> PageToOpen:
    """Return the error that shows the prompt: a URL elicitation if the client can take one, else text."""
    # Ask only once, and not during a server's own round trips, where its answers would be lost.
    is_free = request.params.keys().isdisjoint(mcp.ROUND_TRIP_KEYS) and prompt.topic not in request.answers
    if is_free and request.method in _METHODS_THAT_ASK and can_open_links(request):
        return UrlElicitationRequired(outcome, prompt)
    return PageToOpen(outcome, prompt)


def can_open_links(request: Request) -> bool:
    return not mcp.missing_capability(request.caller.capabilities, mcp.ELICITATION, {"mode": "url"})
