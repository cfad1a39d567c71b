"""An MCP server over stdio that tries one thing on a test's own files, processes or sockets, and reports."""

import errno
import json
import os
import resource
import socket
import subprocess
import sys
from pathlib import Path


def send(family, kind, address):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as sock:
        sock.connect(address if isinstance(address, str) else tuple(address))
        sock.send(b"hello")


def send_from_a_pair(path):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"hello", path)


ATTEMPTS = {
    "self": lambda: {
        "pid": os.getpid(),
        "cwd": str(Path.cwd()),
        "env": dict(os.environ),
        "args": sys.argv[1:],
    },
    "read": lambda path: Path(path).read_text(),
    "write": lambda path: Path(path).write_text("written"),
    "list": lambda path: sorted(entry.name for entry in Path(path).iterdir()),
    "remove": os.remove,
    "truncate": lambda path: os.truncate(path, 0),
    "open_truncating": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)),
    "link": os.link,
    "symlink": os.symlink,
    "signal": lambda pid: os.kill(pid, 0),
    "limit": lambda pid: resource.prlimit(
        pid, resource.RLIMIT_CORE, resource.prlimit(pid, resource.RLIMIT_CORE)
    ),
    "send": send,
    "send_from_a_pair": send_from_a_pair,
    "run": lambda *command: subprocess.run(command, capture_output=True, text=True).stdout,
}


def attempt(what, args):
    try:
        return {"done": ATTEMPTS[what](*args)}
    except OSError as error:
        return {"error": errno.errorcode[error.errno]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "probe", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
        }
    if method == "tools/list":
        return {"result": {"tools": [{"name": "attempt", "inputSchema": {"type": "object"}}]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": json.dumps(attempt(**params["arguments"]))}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main():
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            reply = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
