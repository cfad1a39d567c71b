"""An MCP server in raw JSON-RPC, for what no SDK will do: odd fields, bad paging, junk, crashes.

    python scripted.py SCRIPT      over stdio; SCRIPT is JSON, or a file of it

It imports only the standard library, so that it starts at once. Its script:

    era            "legacy" (default) or "modern"
    tools          definitions to list; default: one for each `tool_*` method below
    results        tool name -> the JSON text of its result; a tool with neither echoes its request
    errors         tool name or method -> a JSON-RPC error object
    prompts, resources, templates, instructions, capabilities
    page           entries per page
    paging         "loop", "empty-end" or "fail": what is wrong with its cursors
    ignore         methods that never get an answer
    exit_on        a method that makes it exit
    junk           bytes (as Latin-1 text) to write before every message
    on_start       a question to ask right after the handshake
"""

import sys

if __name__ == "__main__":
    sys.modules["ssl"] = None  # asyncio does without it, and it is slow to load

import asyncio
import itertools
import json
import os
import subprocess

MODERN = "2026-07-28"
P = "io.modelcontextprotocol/"


class Failure(Exception):
    def __init__(self, code, message, **more):
        self.error = {"code": code, "message": message, **more}


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def tool(name, properties=None, **more):
    schema = {"type": "object", "properties": properties or {}}
    return {"name": name, "description": f"The {name} tool", "inputSchema": schema, **more}


class Scripted:
    """One connection's worth of server. `send` takes the text of a message."""

    def __init__(self, script, send):
        self.script, self.send = script, send
        self.modern = script.get("era") == "modern"
        own = [tool(name.removeprefix("tool_")) for name in dir(self) if name.startswith("tool_")]
        self.lists = {kind: list(script.get(kind, [])) for kind in ("prompts", "resources", "templates")}
        self.lists["tools"] = list(script.get("tools", own))
        self.received = []
        self.arrived = asyncio.Condition()
        self.released = asyncio.Event()
        self.running, self.questions, self.listeners, self.subscribed = {}, {}, {}, set()
        self.ids = itertools.count(1)

    async def note(self, message):
        self.received.append(message)
        async with self.arrived:
            self.arrived.notify_all()

    async def seen(self, method, count=1):
        """Wait until so many messages of this method, or calls of this tool, have come."""

        def found():
            names = [(m, (m.get("method"), m.get("params", {}).get("name"))) for m in self.received]
            return [message for message, known_as in names if method in known_as]

        async with self.arrived:
            await self.arrived.wait_for(lambda: len(found()) >= count)
        return found()

    async def handle(self, raw, send=None):
        """`send` is the request's own stream, where it has one."""
        message, send = json.loads(raw), send or self.send
        await self.note(message)
        method, params = message.get("method"), message.get("params", {})
        if method == self.script.get("exit_on", ""):
            os._exit(1)
        if method is None:
            if not (answer := self.questions.pop(message["id"])).cancelled():
                answer.set_result(message)
        elif method == "notifications/cancelled" and params["requestId"] in self.running:
            self.running[params["requestId"]].cancel()
        elif method == "notifications/initialized" and "on_start" in self.script:
            self.running["start"] = asyncio.create_task(self.question(self.send, self.script["on_start"]))
        elif method == "notifications/roots/list_changed":
            self.running["roots"] = asyncio.create_task(self.question(self.send, {"method": "roots/list"}))
        elif "id" in message and method not in self.script.get("ignore", ()):
            self.running[message["id"]] = asyncio.current_task()
            try:
                send(await self.reply(Request(message, raw, send)))
            finally:
                self.running.pop(message["id"], None)

    async def reply(self, request):
        head = f'{{"jsonrpc":"2.0","id":{json.dumps(request.id)},'
        try:
            result = await self.result(request)
        except Failure as failure:
            return f'{head}"error":{json.dumps(failure.error)}}}'
        if self.modern and isinstance(result, dict):
            result = {"resultType": "complete", **result}
        return f'{head}"result":{result if isinstance(result, str) else json.dumps(result)}}}'

    async def result(self, request):
        method, params = request.method, request.params
        if method == ("server/discover" if self.modern else "initialize"):
            return self.greeting()
        if self.modern and P + "protocolVersion" not in request.meta:
            raise Failure(-32022, "Unsupported version", data={"supported": [MODERN], "requested": "old"})
        if method in self.script.get("errors", {}):
            raise Failure(**self.script["errors"][method])
        if method == "tools/call":
            return await self.call(request)
        if method.endswith("/list"):
            return self.page(method.split("/")[-2], params.get("cursor"))
        if method == "resources/read":
            if "missing" in params["uri"]:
                raise Failure(-32602 if self.modern else -32002, "Not found", data={"uri": params["uri"]})
            return {
                "contents": [{"uri": params["uri"], "text": f"{self.script.get('name')} {params['uri']}"}]
            }
        if method == "prompts/get":
            link = {"type": "resource_link", "uri": "note://1", "name": json.dumps(params)}
            return {"messages": [{"role": "user", "content": link}]}
        if method == "completion/complete":
            return {"completion": {"values": [json.dumps(params["ref"])]}}
        if method == "subscriptions/listen" and self.modern:
            return await self.listen(request)
        if method in ("resources/subscribe", "resources/unsubscribe"):
            (self.subscribed.discard if "un" in method else self.subscribed.add)(params["uri"])
            return {}
        if method in ("ping", "logging/setLevel"):
            return {}
        raise Failure(-32601, "Method not found")

    def greeting(self):
        changes = {"listChanged": True}
        everything = {"tools": changes, "prompts": changes, "resources": {**changes, "subscribe": True}}
        said = {
            "capabilities": self.script.get("capabilities", {**everything, "completions": {}, "logging": {}})
        }
        if "instructions" in self.script:
            said["instructions"] = self.script["instructions"]
        if self.modern:
            return {"supportedVersions": [MODERN], **said}
        return {"protocolVersion": "2025-11-25", "serverInfo": {"name": "scripted", "version": "1"}, **said}

    def page(self, kind, cursor):
        entries, fault = self.lists[kind], self.script.get("paging")
        if cursor and fault == "fail":
            raise Failure(-32602, "Bad cursor")
        start = int(cursor or 0)
        end = start + self.script.get("page", len(entries))
        after = str(end) if end < len(entries) else {"loop": "0", "empty-end": ""}.get(fault)
        page = {"resourceTemplates" if kind == "templates" else kind: entries[start:end]}
        return page if after is None else {**page, "nextCursor": after}

    async def listen(self, request):
        self.listeners[request.id] = request
        try:
            accepted = {"notifications": request.params["notifications"]}
            request.notify(
                "subscriptions/acknowledged", {**accepted, "_meta": {P + "subscriptionId": request.id}}
            )
            await asyncio.Event().wait()
        finally:
            self.listeners.pop(request.id, None)  # two connections can use one id

    async def announce(self, what, params, wanted):
        if not self.modern:
            self.send(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{what}", "params": params}))
            return
        await self.seen("subscriptions/listen")
        for request in self.listeners.values():
            if wanted(request.params["notifications"]):
                request.notify(what, {**params, "_meta": {P + "subscriptionId": request.id}})

    async def question(self, send, question):
        question_id = f"s{next(self.ids)}"
        answer = self.questions[question_id] = asyncio.get_running_loop().create_future()
        send(json.dumps({"jsonrpc": "2.0", "id": question_id, **question}))
        answer = {key: value for key, value in (await answer).items() if key in ("result", "error")}
        await self.note({"method": "answer", **answer})
        return answer

    async def call(self, request):
        name = request.params["name"]
        if name in self.script.get("errors", {}):
            raise Failure(**self.script["errors"][name])
        if name in self.script.get("results", {}):
            return self.script["results"][name]
        if behaviour := getattr(self, f"tool_{name}", None):
            return await behaviour(request, **request.params.get("arguments", {}))
        return await self.tool_echo(request)

    async def tool_echo(self, request, **_):
        """The request, byte for byte."""
        return text(request.raw)

    async def tool_process(self, request):
        return text({"pid": os.getpid(), "env": dict(os.environ), "cwd": os.path.realpath(".")})

    async def tool_seen(self, request, method, count=1):
        return text(await self.seen(method, count))

    async def tool_hold(self, request):
        """Reports progress if asked to, then waits for `release`."""
        await self.tool_progress(request, steps=1)
        await self.released.wait()
        return text("released")

    async def tool_release(self, request):
        self.released.set()
        return text("done")

    async def tool_exit(self, request, last_words=""):
        print(last_words, file=sys.stderr, flush=True)
        os._exit(3)

    async def tool_spawn(self, request, detached=False):
        """Starts a process that ignores SIGTERM."""
        code = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(120)"
        child = subprocess.Popen(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=detached
        )
        child.stdout.readline()
        return text(child.pid)

    async def tool_big(self, request, size):
        return text("x" * size)

    async def tool_progress(self, request, steps=2, message=""):
        for step in range(1, steps + 1) if "progressToken" in request.meta else ():
            report = {"progressToken": request.meta["progressToken"], "progress": step, "message": message}
            request.notify("progress", report)
        return text("done")

    async def tool_log(self, request, levels):
        for level in levels if not self.modern or P + "logLevel" in request.meta else ():
            request.notify("message", {"level": level, "data": f"at {level}"})
        return text("done")

    async def tool_add(self, request, kind, entry):
        self.lists[kind].append(entry)
        await self.announce(f"{kind}/list_changed", {}, lambda wanted: wanted.get(f"{kind}ListChanged"))
        return text("added")

    async def tool_touch(self, request, uri):
        if self.modern or uri in self.subscribed:
            await self.announce(
                "resources/updated", {"uri": uri}, lambda w: uri in w.get("resourceSubscriptions", ())
            )
        return text("touched")

    async def tool_ask(self, request, questions):
        """Asks each question in turn, in its era's way, and returns the answers."""
        if not self.modern:
            return text([await self.question(request.send, question) for question in questions])
        answers = json.loads(request.params.get("requestState", "[]"))
        if "q" in request.params.get("inputResponses", {}):
            answers.append({"result": request.params["inputResponses"]["q"]})
        if len(answers) == len(questions):
            return text(answers)
        asked = {"inputRequests": {"q": questions[len(answers)]}, "requestState": json.dumps(answers)}
        return {"resultType": "input_required", **asked}


class Request:
    def __init__(self, message, raw, send):
        self.id, self.method, self.params = message["id"], message["method"], message.get("params", {})
        self.meta, self.raw, self.send = self.params.get("_meta", {}), raw, send

    def notify(self, what, params):
        self.send(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{what}", "params": params}))


async def serve_stdio(script):
    def send(message):
        sys.stdout.buffer.write(script.get("junk", "").encode("latin-1") + message.encode() + b"\n")
        sys.stdout.buffer.flush()

    server, reader, tasks = Scripted(script, send), asyncio.StreamReader(limit=1 << 26), set()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), sys.stdin
    )
    while line := await reader.readline():
        tasks.add(task := asyncio.create_task(server.handle(line.decode().rstrip("\n"))))
        task.add_done_callback(tasks.discard)


if __name__ == "__main__":
    if sys.argv[1].startswith("{"):
        asyncio.run(serve_stdio(json.loads(sys.argv[1])))
    else:
        with open(sys.argv[1], encoding="utf-8") as file:  # noqa: PTH123
            asyncio.run(serve_stdio(json.load(file)))
    os._exit(0)  # all output is flushed, and the interpreter's own exit is slow
