"""A task list as an MCP server. It keeps its tasks in memory and speaks over stdio."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("tasks", instructions="Tasks are numbered from 1, in the order they were added.")


class Task(BaseModel):
    number: int
    title: str
    done: bool = False


tasks: dict[int, Task] = {}


@server.tool()
async def add_task(title: str) -> Task:
    """Add a task to the to-do list."""
    task = Task(number=len(tasks) + 1, title=title)
    tasks[task.number] = task
    return task


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def list_tasks(include_done: bool = False) -> list[Task]:
    """List the tasks that are still open."""
    return [task for task in tasks.values() if include_done or not task.done]


@server.tool()
async def complete_task(number: int) -> Task:
    """Mark a task as done."""
    if number not in tasks:
        raise ToolError(f"There is no task {number}. list_tasks shows the numbers.")
    tasks[number].done = True
    return tasks[number]


if __name__ == "__main__":
    server.run()
