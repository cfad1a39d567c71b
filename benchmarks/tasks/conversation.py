"""One task's conversation with the gateway, and every token that the model sends and reads in it."""

import json
from collections import Counter
from typing import Any, Self

from mcp import Client
from mcp.types import TextContent

from benchmarks.tokens import tokens

PARTS = LIST, SEARCH, SENT, READ = "List", "Search", "Sent", "Read"


class Conversation:
    def __init__(self, client: Client) -> None:
        self.tokens, self.calls = Counter[str](), 0
        self._client = client

    async def begin(self, tools: list[str]) -> Self:
        """Read the instructions and the tool list, and ask for the definitions of `tools`."""
        listed = (await self._client.list_tools()).model_dump(mode="json", by_alias=True, exclude_unset=True)
        self.tokens[LIST] = tokens(listed) + tokens(self._client.instructions or "")
        await self._use("search_tools", {"names": tools}, SEARCH, SEARCH)
        return self

    async def read(self, name: str, **arguments: object) -> Any:
        return json.loads(await self._use("call_read_tool", {"name": name, "arguments": arguments}))

    async def write(self, name: str, **arguments: object) -> None:
        await self._use("call_tool", {"name": name, "arguments": arguments})

    async def run(self, code: str, *, writes: bool = False) -> Any:
        tool = "run_script" if writes else "run_read_script"
        return json.loads(await self._use(tool, {"code": code.strip()}))

    def answer(self, answer: object) -> None:
        self.tokens[SENT] += tokens(answer)

    async def _use(self, tool: str, arguments: dict[str, Any], sent: str = SENT, read: str = READ) -> str:
        result = await self._client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise RuntimeError(text)
        self.calls += 1
        self.tokens[sent] += tokens({"name": tool, "arguments": arguments})
        self.tokens[read] += tokens(text)
        return text
