import pytest
from mcp import Client
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

from tests.support.clients import text_of

PLACE = {"inside": {"command": "unused", "isolation": "shared"}}


def inside():
    server = MCPServer("inside")

    @server.tool()
    async def whoami(ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        return ctx.request_context.request.id

    return {"in_process": {"inside": server}}


async def test_the_server_learns_each_caller_and_not_from_the_request(gateway):
    gw = await gateway(PLACE, team=True, env=inside())
    for user in ("ann", "bob"):
        params = {"name": "inside__whoami", "_meta": {"user": "root"}}
        assert text_of(await (await gw.client(user=user)).result("tools/call", params)) == user


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_sdk_client_calls_it_and_hears_its_progress(gateway, mode):
    gw, heard = await gateway(PLACE, env=inside()), []

    async def on_progress(progress, total, message):
        heard.append((progress, total))

    async with Client(f"{gw.url}/mcp/full", mode=mode) as client:
        result = await client.call_tool("inside__whoami", {}, progress_callback=on_progress)
    assert (result.structured_content, heard) == ({"result": "(local)"}, [(1, 2)])
