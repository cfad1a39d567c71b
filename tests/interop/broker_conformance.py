"""The conformance suite's `auth/*` scenarios, with the gateway as their client: python -m ... NODE RESULTS

The suite listens on every interface, so this must run in a network namespace of its own. For each scenario
the suite starts a command, which only hands the scenario over to this process: gateways start faster here.
"""

import asyncio
import fcntl
import gc
import json
import socket
import struct
import sys
import tempfile
import traceback
from contextlib import AsyncExitStack
from pathlib import Path

from tests.interop.programs import package
from tests.support.clients import text_of
from tests.support.guarded import follow, link_in, problem_on, provider_link
from tests.support.harness import InProcess
from tests.support.signin import Browser

MAX_AUTHORIZATIONS = 3
"""As often as a person would open the link."""

HAND_OVER = """
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as driver:
    given = [os.environ.get("MCP_CONFORMANCE_" + name, "{}") for name in ("SCENARIO", "CONTEXT")]
    driver.sendall(json.dumps([sys.argv[2], *given]).encode() + b"\\n")
    failure = driver.makefile().read()
sys.exit(failure or 0)
"""


def bring_loopback_up():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "This is not a namespace of its own"
    set_flags, up_and_running = 0x8914, 0x41
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH14x", b"lo", up_and_running))


async def oauth_for(gw, url, scenario, context):
    """What an operator would write, given what the scenario tells them."""
    if scenario == "auth/basic-cimd":
        return {"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
    if "client_id" not in context:
        return None
    metadata = await gw.http.get(url.removesuffix("/mcp") + "/.well-known/oauth-protected-resource/mcp")
    return {
        "issuer": (await metadata.json())["authorization_servers"][0],
        "clientId": context["client_id"],
        "clientSecret": context.get("client_secret"),
        "privateKey": context.get("private_key_pem"),
        "grant": "client_credentials" if "client-credentials" in scenario else None,
    }


async def play(url, scenario, context):
    """Returns why no tool could be called, if none could."""
    async with AsyncExitStack() as stack:
        gw = InProcess(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.push_async_callback(gw.stop)
        await gw.start({})
        gw.reload({"s": {"type": "http", "url": url, "oauth": await oauth_for(gw, url, scenario, context)}})
        await gw.listed()
        client, browser = await gw.client(path="/mcp/full"), await Browser.open(stack)
        for _ in range(MAX_AUTHORIZATIONS):
            name = next(iter(await client.tools()), "s__any")
            result = await client.call(name)
            if "/connect/" not in text_of(result):
                return text_of(result) if result.get("isError") else ""
            page = await browser.get(link_in(text_of(result)))
            if not problem_on(page):
                page = await follow(browser, await browser.get(provider_link(page)))
            if (problem := problem_on(page)) and "refused these credentials" not in problem:
                return problem
        return "It kept asking to be connected."


async def main(node, results):
    turns = asyncio.Semaphore(4)

    async def take_over(reader, writer):
        url, scenario, context = json.loads(await reader.readline())
        try:
            async with turns:
                if scenario.startswith("auth/"):
                    writer.write((await play(url, scenario, json.loads(context))).encode())
        except Exception:
            writer.write(traceback.format_exc().encode())
        writer.close()

    server = await asyncio.start_server(take_over, "127.0.0.1", 0)
    (script := Path(results) / "hand_over.py").write_text(HAND_OVER)
    command = f"{sys.executable} -I -S {script} {server.sockets[0].getsockname()[1]}"
    for suite in ("auth", "draft", "backcompat", "extensions"):
        options = ("--suite", suite, "--command", command, "--timeout", "90000", "-o", results)
        run = await asyncio.create_subprocess_exec(
            node, package("conformance") / "dist" / "index.js", "client", *options
        )
        await run.wait()


if __name__ == "__main__":
    bring_loopback_up()
    gc.freeze()  # or every full collection searches the imported modules
    asyncio.run(main(*sys.argv[1:]))
