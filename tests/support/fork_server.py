"""Imports the gateway's libraries once, then forks a `toolbooth` process for each request on its stdin.

    python fork_server.py TOOLBOOTH

stdin is a socket. A request is JSON (arguments, environment, folder) with four descriptors: the new
process's three streams, and a pipe that gets a line with its pid and later one with its exit status.
"""

import gc
import importlib
import json
import os
import runpy
import socket
import sys
from contextlib import suppress

# None of our own modules, so that every process imports those in its own order, as it does for a user.
LIBRARIES = """
    aiohttp alembic.command alembic.config authlib.integrations.starlette_client authlib.oauth2.rfc7636
    dotenv fastapi filelock httpx2 jinja2 joserfc.jwt jsonschema_rs mcp.client.oauth mcp.server.apps msgspec
    numpy platformdirs prometheus_client psutil psycopg rapidfuzz sqlalchemy.dialects.postgresql
    sqlalchemy.dialects.sqlite typer uvicorn.protocols.http.httptools_impl uvloop
"""


def next_request():
    """Serve requests. This returns only in a new process, which has its request's streams."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            request, descriptors, _, _ = socket.recv_fds(requests, 1 << 20, 4)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:  # the watchers that have ended
                    pass
            if not request:
                os._exit(0)
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
    *streams, news = descriptors
    if pid := os.fork():
        watch(pid, streams, news)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for descriptor in descriptors:
        os.close(descriptor)
    return json.loads(request)


def watch(pid, streams, news):
    """Report the process's pid and exit status, which only its parent can learn, and then exit."""
    try:
        for stream in streams:
            os.close(stream)
        os.write(news, b"%d\n" % pid)
        os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    gc.disable()
    for library in LIBRARIES.split():
        importlib.import_module(library)
    gc.freeze()
    gc.enable()
    arguments, environment, folder = next_request()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [sys.argv[1], *arguments]
    runpy.run_path(sys.argv[0], run_name="__main__")
