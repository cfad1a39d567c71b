"""The reading process. Its input is a `Site` on one line and then the document, and its output `Record`s.

A parser keeps the interpreter's lock, and a parsed document takes many times its size. In a process of its
own, neither concerns the gateway's calls.
"""

import gc
import sys

import msgspec

from adapters.openapi.operations import Site
from adapters.openapi.reading.tools import records_of
from adapters.protocol import jsonrpc

gc.disable()  # nearly all that is made lasts until the end
site = msgspec.json.decode(sys.stdin.buffer.readline(), type=Site)
for record in records_of(sys.stdin.buffer.read(), site):
    sys.stdout.buffer.write(jsonrpc.encode(record) + b"\n")
