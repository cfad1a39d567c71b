"""The bystander:  python -m benchmarks.bystander.caller URL SERVER GATEWAY_PID

It reads its key from its input, says when it has begun, and prints its `Findings` when its input ends. It is
a process of its own, so that making the load does not delay it.
"""

import asyncio
import itertools
import sys
import time
from contextlib import suppress

import psutil
import uvloop
from msgspec import Struct, json
from yarl import URL

from benchmarks.load.client import Client, open_http
from benchmarks.load.tally import Tally

INTERVAL_SECONDS = 0.02

_NEW_SOCKET_EVERY = 10  # calls. A socket that stays open would hide a gateway that accepts no more
_MOST_OUTSTANDING = 50  # so that during a long stall the bystander stays within their own share


class Findings(Struct):
    served: int = 0
    refusals: dict[str, int] = {}
    longest_cpu_seconds: float = 0
    """The most CPU time that the gateway spent between the sending of a call and its answer."""
    longest_seconds: float = 0
    peak_bytes: int = 0
    """The gateway's resident memory."""


def cpu_clock(pid: int) -> int:
    """The clock of all a process's threads, which is what `clock_getcpuclockid` returns on Linux."""
    return (~pid << 3) | 2


async def keep_calling(clients: tuple[Client, Client], pid: int, until: asyncio.Future[str]) -> Findings:
    """Calls do not wait for each other, so that one is sent near the start of any stall."""
    findings, tally, clock, gateway = Findings(), Tally(), cpu_clock(pid), psutil.Process(pid)
    outstanding: set[asyncio.Task[None]] = set()

    async def call(client: Client) -> None:
        with suppress(OSError, psutil.Error):  # if the gateway has died, the call says so
            findings.peak_bytes = max(findings.peak_bytes, gateway.memory_info().rss)
        sent, cpu_when_sent = time.monotonic(), time.clock_gettime(clock)
        await tally.attempt(client.call())
        cpu_seconds = time.clock_gettime(clock) - cpu_when_sent
        findings.longest_cpu_seconds = max(findings.longest_cpu_seconds, cpu_seconds)
        findings.longest_seconds = max(findings.longest_seconds, time.monotonic() - sent)

    async with asyncio.TaskGroup() as calls:
        for number in itertools.count(1):
            if len(outstanding) < _MOST_OUTSTANDING:
                outstanding.add(task := calls.create_task(call(clients[number % _NEW_SOCKET_EVERY == 0])))
                task.add_done_callback(outstanding.remove)
            await asyncio.sleep(INTERVAL_SECONDS)
            if until.done():
                break
    findings.served, findings.refusals = tally.served, dict(tally.reasons.most_common())
    return findings


async def main(url: URL, server: str, pid: int) -> None:
    headers = {"authorization": f"Bearer {input()}"}
    async with open_http() as kept, open_http(keep_alive=False) as fresh:
        clients = Client(kept, url, server, headers), Client(fresh, url, server, headers)
        await clients[0].call()
        print(flush=True)
        input_ends = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
        print(json.encode(await keep_calling(clients, pid, input_ends)).decode())


if __name__ == "__main__":
    uvloop.run(main(URL(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
