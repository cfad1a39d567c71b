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

_METHODS_THAT_ASK = ("tools/call", "prompts/get", "resources/read")


@dataclass(frozen=True)
class Prompt:
    topic: str
    server: str
    url: str
    message: str
    """What the client shows the person."""
    text: str
    """What the model is told if the client cannot ask. It holds the URL."""

    def as_params(self) -> JsonObject:
        return {"mode": "url", "url": self.url, "message": self.message}


class UrlElicitationRequired(CallError):
    """A call does not run until the person has been to the prompt's page."""

    def __init__(self, outcome: Outcome, prompt: Prompt) -> None:
        super().__init__(outcome, prompt.text)
        self.prompt = prompt


def ask(request: Request, outcome: Outcome, prompt: Prompt) -> CallError:
    """The error to raise in order to put the prompt to the person, in the best form that the client takes."""
    # In the middle of a server's own round trips, a prompt of ours would lose the answers to the server's.
    is_free = request.params.keys().isdisjoint(mcp.ROUND_TRIP_KEYS) and prompt.topic not in request.answers
    if is_free and request.method in _METHODS_THAT_ASK and can_open_links(request):
        return UrlElicitationRequired(outcome, prompt)
    return CallError(outcome, prompt.text)


def can_open_links(request: Request) -> bool:
    return not mcp.missing_capability(request.caller.capabilities, mcp.ELICITATION, {"mode": "url"})
