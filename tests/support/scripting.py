"""Runs scripts through a raw client."""

import psutil

from tests.support.clients import text_of


async def output(client, code, tool="run_script"):
    result = await client.call(tool, code=code)
    assert not result.get("isError"), text_of(result)
    assert len(result["content"]) == 1
    return text_of(result)


async def failure(client, code, tool="run_script"):
    return await client.failure(tool, code=code)


async def last_text(response):
    return text_of((await response.rest())[-1]["result"])


def workers():
    """The Monty processes of the gateways in this process."""
    found = []
    for process in psutil.Process().children():
        try:
            if "monty" in process.name() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except psutil.NoSuchProcess:
            continue
    return found
