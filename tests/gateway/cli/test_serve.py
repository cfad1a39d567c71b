"""`toolbooth serve` as a process: signals, reloads and exit statuses."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.clients import ANSWERS_ALL, text_of
from tests.support.harness import is_gone
from tests.support.launching import UNFORKED
from tests.support.upstreams import child


async def test_saving_the_files_or_sighup_reloads_and_a_bad_file_changes_nothing(process):
    gw = await process.start({})
    await gw.says("No servers are configured yet")
    client = await gw.client()
    gw.write({"s": child(env={"X": "${X:-1}"})})
    await gw.says("Reloaded")
    assert (await client.value("s__process"))["env"]["X"] == "1"
    (gw.folder / ".env").write_text("X=2\n")
    await gw.says("Reloaded")
    running = await client.value("s__process")
    assert running["env"]["X"] == "2"
    gw.process.send_signal(signal.SIGHUP)
    await gw.says("Reloaded")
    for bad, problem in [
        ('{"mcpServers": {', "toolbooth.json"),
        ('{"publicUrl": "https://x.example"}', "needs a restart"),
        ("", "is empty"),
    ]:
        gw.file.write_text(bad)
        await gw.says("the former one stays in force")
        await gw.says(problem)
    assert await client.value("s__process") == running


async def test_sigterm_lets_a_call_and_its_input_request_finish_and_refuses_new_ones(process):
    gw = await process.start({"s": child()})
    client = await gw.client("legacy", capabilities=ANSWERS_ALL)
    pid, stream = (await client.value("s__process"))["pid"], await client.listen()
    response = await client.start_call("s__ask", questions=[{"method": "roots/list"}])
    question = await response.next()
    gw.process.terminate()
    await gw.says("Stopping")
    assert (await gw.http.get(f"{gw.url}/readyz")).status == 503
    assert (await client.start_call("s__echo")).status == 503
    await client.answer(question, result={"roots": []})
    assert json.loads(text_of((await response.next())["result"])) == [{"result": {"roots": []}}]
    assert await stream.rest() == []
    assert await gw.exit_status() == 0
    assert is_gone(pid)


@pytest.mark.parametrize(("era", "signals", "drain_ms"), [("modern", 1, 100), ("legacy", 2, 600_000)])
async def test_a_call_that_outlasts_the_drain_is_answered_with_an_error(process, era, signals, drain_ms):
    gw = await process.start({"s": child()}, limits={"drainTimeout": drain_ms})
    client = await gw.client(era)
    helper, held = await client.value("s__spawn"), await client.start_call("s__hold")
    await held.next()
    gw.process.send_signal(signal.SIGINT)
    await gw.says("Stopping")
    if signals == 2:
        gw.process.send_signal(signal.SIGINT)
    assert "shut down before the call ended" in (await held.next())["error"]["message"]
    assert await gw.exit_status() == 0
    assert is_gone(helper)
    assert "Traceback" not in gw.output


async def test_it_keeps_its_catalogue_in_postgresql(process, upstream, postgres_url):
    server = await upstream()
    environ = {"TOOLBOOTH_DATABASE_URL": postgres_url, "TOOLBOOTH_SECRET_KEY": "k" * 40}
    gw = await process.start({"s": server.entry()}, environ=environ)
    listed = await (await gw.client()).tools()
    await gw.stop()
    await server.stop()
    gw = await process.start({"s": server.entry()}, environ=environ | UNFORKED)
    assert await (await gw.client()).tools() == listed
    assert "echo" in listed["call_tool"]["description"]
    assert not list(gw.folder.glob("data/*.db"))


@pytest.mark.parametrize(
    ("config", "options", "environ", "status", "message"),
    [
        ('{"mcpServers": {"a": {"comand": "x"}}}', [], {}, 2, '"command"'),
        ("{}", ["--config", "missing.json"], {}, 2, "missing.json"),
        ("{}", ["--host", "0.0.0.0"], {}, 2, "is not a loopback address"),
        ('{"publicUrl": "https://mcp.example.com"}', [], {}, 2, "publicUrl is not a loopback address"),
        ('{"auth": {}, "publicUrl": "http://mcp.example.com"}', [], {}, 2, "must start with https://"),
        ("{}", ["--port", "TAKEN"], {}, 1, "Choose another --port"),
        ("{}", [], {"TOOLBOOTH_SECRET_KEY": "short"}, 1, "TOOLBOOTH_SECRET_KEY"),
    ],
)
async def test_a_mistake_gets_a_message_and_an_exit_status(
    process, config, options, environ, status, message
):
    process.file.write_text(config)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [str(taken.getsockname()[1]) if option == "TAKEN" else option for option in options]
        environ = {"TOOLBOOTH_CONFIG": "toolbooth.json", "TOOLBOOTH_DATA_DIR": "data", **environ}
        await process.launch("serve", "--port", "0", *options, environ=environ)
        assert await process.exit_status() == status
    assert message in process.output
    assert "Traceback" not in process.output


def test_help_imports_neither_the_server_nor_the_model():
    code = "import sys, gateway.cli.main; print({'mcp', 'uvicorn', 'index', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-I", "-c", code], text=True) == "set()\n"
