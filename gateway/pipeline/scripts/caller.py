"""The script's client, as the servers of its inner calls reach it."""

from itertools import count

from adapters.client.caller import Caller, InputRequest
from adapters.deadline import Deadline
from adapters.protocol import mcp
from adapters.protocol.jsonrpc import JsonObject


class ScriptCaller:
    """Passes everything on to the client, but makes one rising series of all the calls' progress."""

    def __init__(self, client: Caller, deadline: Deadline) -> None:
        self.user, self.client_id, self.capabilities = client.user, client.client_id, client.capabilities
        self.log_level, self.wants_progress = client.log_level, client.wants_progress
        self._client, self._deadline, self._steps = client, deadline, count(1)

    def notify(self, method: str, params: JsonObject) -> None:
        if method == mcp.PROGRESS:
            self.report_progress(message if isinstance(message := params.get("message"), str) else "Working")
        else:
            self._client.notify(method, params)

    def report_progress(self, message: str) -> None:
        self._client.notify(mcp.PROGRESS, {"progress": next(self._steps), "message": message})

    async def ask(self, input_request: InputRequest) -> JsonObject:
        self._deadline.pause()  # the time that a person takes to answer does not count against the script
        try:
            return await self._client.ask(input_request)
        finally:
            self._deadline.resume()
