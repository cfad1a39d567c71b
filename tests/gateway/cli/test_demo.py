"""The demo without Node. With Node it downloads servers, so `tests/test_install.py` runs that."""

from mcp import Client


async def test_without_node_it_says_what_it_left_out_runs_the_rest_and_keeps_serving(process, tmp_path):
    await process.launch("demo", "--port", "0", environ={"PATH": str(tmp_path)})
    await process.says(
        r"Left out, because Node.js \(npx\) is not installed: filesystem, github, memory, playwright"
    )
    await process.says(r"tasks +3 +\d+ +\d+")
    await process.says(r"^  tasks__add_task")
    await process.says(r'^  \["Try Toolbooth","Review pull request \d+","Review pull request \d+"\]')
    url = (await process.says(r"claude mcp add --transport http toolbooth (\S+)"))[1]
    async with Client(url) as client:
        await client.call_tool("tasks__complete_task", {"number": "1"})
        listed = await client.call_tool("tasks__list_tasks", {"include_done": True})
    assert listed.structured_content["result"][0] == {"number": 1, "title": "Try Toolbooth", "done": True}
    process.process.terminate()
    assert await process.exit_status() == 0
