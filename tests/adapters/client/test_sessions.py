"""A server that forgets its sessions, and says so in its own way."""

import asyncio

import pytest
from aiohttp import web

from tests.support.harness import until


def rpc_error(status, message, *, echoes_id=False, code=-32000):
    def answer(request_id):
        error = {"code": code, "message": message}
        body = {"jsonrpc": "2.0", "id": request_id if echoes_id else None, "error": error}
        return web.json_response(body, status=status)

    return answer


def plain(status, text="", **more):
    return lambda request_id: web.Response(status=status, text=text, **more)


TURNED_AWAY = {
    "typescript": rpc_error(400, "Bad Request: Server not initialized"),
    "unknown": plain(400, "Unknown session"),
    "rust": plain(401, "Unauthorized: Session not found"),
    "challenged": plain(401, "Session not found", headers={"www-authenticate": "Bearer"}),
    "addressed": rpc_error(404, "Nicht gefunden", echoes_id=True),
    "french": rpc_error(400, "Connexion inconnue", echoes_id=True),
    **{f"bare{status}": plain(status) for status in (400, 401, 403, 409, 410, 422)},
    "in200": rpc_error(200, "Session expired", echoes_id=True),
    "in500": plain(500, "Error: session 12ab not found"),
}
UNCLEAR = {"crash": plain(500, "TypeError"), "zombie": plain(200, content_type="text/event-stream")}


def forgetful(server, answer):
    """It has no GET stream, and gives `answer` to the requests of a session that it does not know."""

    async def intercept(request):
        if request.method != "POST":
            return web.Response(status=405)
        session = request.headers.get("mcp-session-id")
        return (
            answer((await request.json()).get("id")) if session and session not in server.sessions else None
        )

    server.intercept = intercept
    return server


def calls_of(server):
    return [
        each
        for session in server.sessions.values()
        for each in session.received
        if each["method"] == "tools/call"
    ]


async def test_a_refused_call_runs_once_in_a_new_session_whatever_the_words(gateway, upstream):
    servers = {name: forgetful(await upstream(), answer) for name, answer in TURNED_AWAY.items()}
    client = await (await gateway({name: server.entry() for name, server in servers.items()})).client()
    for name, server in 2 * list(servers.items()):
        server.sessions.clear()
        answers = await asyncio.gather(*(client.value(f"{name}__echo", n=n) for n in range(3)))
        assert [answer["params"]["arguments"]["n"] for answer in answers] == [0, 1, 2]
        assert (name, len(calls_of(server)), len(server.sessions)) == (name, 3, 1)


@pytest.mark.parametrize("answer", UNCLEAR)
async def test_a_call_that_may_have_ended_its_session_is_not_repeated(gateway, upstream, answer):
    server = forgetful(await upstream(), UNCLEAR[answer])
    client = await (await gateway({"s": server.entry()})).client()
    server.sessions.clear()
    assert "may have run" in await client.failure("s__echo", n=1)
    await client.value("s__echo", n=2)
    assert [call["params"]["arguments"] for call in calls_of(server)] == [{"n": 2}]


@pytest.mark.parametrize("status", [200, 400, 404, 500])
async def test_a_tools_own_error_about_a_session_is_passed_on_and_not_repeated(gateway, upstream, status):
    server, calls = await upstream(), []
    client = await (await gateway({"s": server.entry()})).client()

    async def fail_calls(request):
        if request.method != "POST" or (message := await request.json())["method"] != "tools/call":
            return None
        calls.append(message)
        return rpc_error(status, "Browser session not found", echoes_id=True)(message["id"])

    server.intercept = fail_calls
    assert (await client.error("tools/call", {"name": "s__echo"}))["message"] == "Browser session not found"
    assert (len(calls), len(server.sessions)) == (1, 1)


@pytest.mark.parametrize("status", [400, 403, 500])
async def test_a_session_outlasts_a_time_in_which_everything_is_refused(gateway, upstream, status):
    server = await upstream()
    client = await (await gateway({"s": server.entry()})).client()
    session = server.latest

    async def refuse(request):
        return web.Response(status=status, text="Closed for lunch")

    server.intercept = refuse
    assert "Closed for lunch" in await client.failure("s__echo")
    server.intercept = None
    await client.value("s__echo")
    assert list(server.sessions.values()) == [session]


async def test_a_list_finds_a_forgotten_session_too(gateway, upstream):
    server = forgetful(await upstream(), plain(400))
    gw = await gateway({"s": server.entry()})
    server.script["tools"] = [{"name": "new"}]
    server.sessions.clear()
    await gw.gateway.refresher.relist_tools("s", gw.gateway.registry.shared_owner)
    client = await gw.client(path="/mcp/full")

    async def has_new_tool():
        return "s__new" in await client.tools()

    await until(has_new_tool)
