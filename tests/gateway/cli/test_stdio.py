"""`toolbooth serve --stdio`, as a process that a client has launched."""

import codecs
import itertools
import json
import re

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from adapters.client.handshake import envelope
from adapters.protocol import mcp
from tests.support import launching
from tests.support.clients import text_of
from tests.support.harness import Running, is_gone
from tests.support.scripted import tool
from tests.support.upstreams import child

ERAS = ["legacy", "modern"]
US = {"name": "test", "version": "1"}
FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {"a": {"type": "string"}}}}
QUESTION = {"method": "elicitation/create", "params": FORM}


class Launched:
    """A client in raw JSON-RPC. Any line on stdout that is not JSON fails the test."""

    def __init__(self, process, era):
        self.process, self.era, self.ids = process, era, itertools.count(1)
        if era == "legacy":
            hello = {
                "protocolVersion": mcp.LEGACY,
                "capabilities": {"elicitation": {}},
                "clientInfo": US,
            }
            self.request("initialize", **hello)
            self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\r\n")

    def request(self, method, /, **params):
        if self.era == "modern":
            params["_meta"] = {**params.get("_meta", {}), **envelope(US, {})}
        self.send(id=(number := next(self.ids)), method=method, params=params)
        return number

    def call(self, name, /, **arguments):
        return self.request("tools/call", name=name, arguments=arguments, _meta={"progressToken": name})

    async def next(self, **wanted):
        while not (message := json.loads(await self.process.stdout.readline())).items() >= wanted.items():
            pass
        return message

    async def value(self, name, /, **arguments):
        return json.loads(text_of((await self.next(id=self.call(name, **arguments)))["result"]))

    async def end(self):
        """Close its input. Returns the messages that still came, by id."""
        self.process.stdin.close()
        out, err = await self.process.communicate()
        assert (self.process.returncode, b"Traceback" in err) == (0, False), err
        return {message.get("id"): message for message in map(json.loads, out.splitlines())}


@pytest.fixture
def installation(tmp_path):
    installation = Running(tmp_path)
    installation.arguments = ["serve", "--stdio", "--directory", str(tmp_path), "--config", "toolbooth.json"]
    installation.arguments += ["--data-dir", "data"]
    installation.write({"s": child(alwaysLoad=True)})
    return installation


@pytest.fixture
def launch(installation, cleanup):
    async def start(era, **environ):
        process = await launching.launch(*installation.arguments, environ=environ)
        cleanup.push_async_callback(process.wait)
        cleanup.callback(lambda: process.returncode is None and process.terminate())
        return Launched(process, era)

    return start


# Not "auto", which settles for the legacy era when a busy machine is slow to start the process.
@pytest.mark.parametrize(("mode", "revision"), [("legacy", mcp.LEGACY), (mcp.MODERN,) * 2])
async def test_the_sdk_searches_calls_and_answers_questions(installation, mode, revision):
    reports = []

    async def answer(context, params):
        return ElicitResult(action="accept", content={"a": params.message})

    async def progressed(progress, total, message):
        reports.append(progress)

    launch = StdioServerParameters(command=launching.TOOLBOOTH, args=installation.arguments)
    async with Client(launch, mode=mode, elicitation_callback=answer) as client:
        assert client.protocol_version == revision
        assert "s__echo" in (await client.call_tool("search_tools", {"names": ["s__echo"]})).content[0].text
        await client.call_tool("s__progress", progress_callback=progressed)
        answered = await client.call_tool("s__ask", {"questions": [QUESTION]})
    assert json.loads(answered.content[0].text)[0]["result"]["content"] == {"a": "Sure?"}
    assert reports == [1, 2]


@pytest.mark.parametrize("era", ERAS)
async def test_list_changes_cancellation_bad_lines_and_the_end_of_input(installation, launch, era):
    installation.write({"s": child(alwaysLoad=True)}, limits={"maxRequestBytes": 5000})
    client = await launch(era)
    if era == "modern":
        client.request("subscriptions/listen", notifications={"toolsListChanged": True})
    pid = (await client.value("s__process"))["pid"]
    client.call("s__add", kind="tools", entry=tool("new"))
    await client.next(method="notifications/tools/list_changed")

    held = client.call("s__hold")
    await client.next(method="notifications/progress")
    client.send(method="notifications/cancelled", params={"requestId": held})
    assert await client.value("s__seen", method="notifications/cancelled")

    client.process.stdin.write(b"\nnot json\n")
    assert (await client.next())["error"]["code"] == -32700
    too_long = client.call("s__echo", text="x" * 5000)
    assert "maxRequestBytes" in (await client.next(id=too_long))["error"]["message"]

    last = [client.call("s__big", size=1_000_000) for _ in range(3)]
    answers = await client.end()
    assert [len(text_of(answers[number]["result"])) for number in last] == [1_000_000] * 3
    assert held not in answers
    assert is_gone(pid)


async def test_a_byte_order_mark_is_skipped_and_invalid_utf8_is_refused(launch):
    client = await launch("modern")
    client.process.stdin.write(codecs.BOM_UTF8)
    assert "result" in await client.next(id=client.request("tools/list"))
    client.process.stdin.write(b'{"jsonrpc": "2.0", "id": "\xff", "method": "ping"}\n')
    assert (await client.next())["error"]["code"] == -32700
    await client.end()


async def test_two_run_side_by_side_and_neither_waits_for_a_client_that_has_left(launch):
    asked, killed = await launch("legacy"), await launch("modern")
    pages = [
        re.search(r"http://\S+", (await each.process.stderr.readline()).decode()) for each in (asked, killed)
    ]
    assert pages[0][0] != pages[1][0]

    call = asked.call("s__ask", questions=[QUESTION])
    await asked.next(method="elicitation/create")
    assert "closed its input" in text_of((await asked.end())[call]["result"])

    pid = (await killed.value("s__process"))["pid"]
    killed.process.terminate()  # with its input still open
    assert await killed.process.wait() == 0
    assert is_gone(pid)


async def test_with_sign_in_it_acts_as_the_person_whose_key_it_has(installation, launch):
    installation.write({"s": child()}, auth={}, access={"*": {"allow": ["s__progress"]}})
    keyless, client = await launch("modern"), await launch("modern", TOOLBOOTH_KEY=installation.key("ann"))
    allowed, refused = client.call("s__progress"), client.call("s__echo")
    answers = await client.end()
    assert text_of(answers[allowed]["result"]) == "done"
    assert "Unknown tool" in answers[refused]["error"]["message"]
    out, err = await keyless.process.communicate()
    assert (keyless.process.returncode, out, b"TOOLBOOTH_KEY" in err) == (2, b"", True)


async def test_json_logs_have_no_line_of_plain_text(process):
    process.write({})
    _, _, err = await process.command("serve", "--stdio", "--log-format", "json", "--config", process.file)
    assert any("is serving" in json.loads(line)["message"] for line in err.splitlines())
    assert all(line.startswith("{") for line in err.splitlines())


async def test_a_batch_that_begins_with_a_notification_is_answered(launch):
    client = await launch("modern")  # which sends no handshake
    batch = [{"method": "notifications/initialized"}, {"id": 1, "method": "ping"}]
    client.process.stdin.write(json.dumps([{"jsonrpc": "2.0", **each} for each in batch]).encode() + b"\n")
    client.process.stdin.close()
    out, _ = await client.process.communicate()
    assert json.loads(out) == [{"jsonrpc": "2.0", "id": 1, "result": {}}]
