"""Oddities in messages, which any transport can carry, and in the output of a child process.

    python messages.py CLASS      serves one over stdio

It imports only the standard library, so that it starts at once.
"""

import json
import sys

TYPESCRIPT, PYTHON = ("typescript",), ("python",)
MODERN = "2026-07-28"


class Plain:
    clients = TYPESCRIPT + PYTHON
    transports = ("http",)
    revision = "2025-11-25"
    capabilities = {"tools": {}}  # noqa: RUF012

    def replies(self, message):
        """The bytes of each message to send in return."""
        if "id" not in message or "method" not in message:
            return []
        outcome = self.outcome(message["method"], message.get("params") or {})
        return [self.encode({"jsonrpc": "2.0", "id": message["id"], **outcome})]

    def outcome(self, method, params):
        if method == "initialize":
            said = {"protocolVersion": self.revision, "capabilities": self.capabilities}
            return {"result": {**said, "serverInfo": {"name": "odd", "version": "1"}}}
        if method == "tools/list":
            return {"result": self.page(params.get("cursor"))}
        if method == "tools/call":
            return {"result": self.call(params["arguments"]["text"])}
        return self.unknown(method)

    def unknown(self, method):
        return {"result": {}} if method == "ping" else error(-32601, "Method not found")

    def page(self, cursor):
        return {"tools": [tool("echo")]}

    def call(self, text):
        return {"content": [{"type": "text", "text": text}]}

    def encode(self, reply):
        return json.dumps(reply, ensure_ascii=False).encode()

    def line(self, data):
        return data + b"\n"


def tool(name):
    return {"name": name, "inputSchema": {"type": "object"}}


def error(code, message):
    return {"error": {"code": code, "message": message}}


class Ordinary(Plain):
    transports = ("http", "json", "sse", "stdio")


# Ids and envelopes


class IdAsString(Ordinary):
    def encode(self, reply):
        return super().encode({**reply, "id": str(reply["id"])})


class IdAsFloat(Ordinary):
    clients = TYPESCRIPT

    def encode(self, reply):
        return super().encode({**reply, "id": float(reply["id"])})


class IdWithExponent(Plain):
    """As Java writes a double."""

    clients = TYPESCRIPT

    def encode(self, reply):
        return super().encode({**reply, "id": "ID"}).replace(b'"ID"', b"%.9E" % reply["id"])


class OwnIds(Plain):
    clients = PYTHON

    def encode(self, reply):
        return super().encode({**reply, "id": 1})


class NullError(Plain):
    clients, transports = PYTHON, ("json", "stdio")

    def encode(self, reply):
        return super().encode({"error": None, "result": None, **reply})


class ExtraMembers(Plain):
    clients = PYTHON

    def encode(self, reply):
        return super().encode({**reply, "method": None, "params": None, "took": 3})


class Batches(Plain):
    clients, transports = TYPESCRIPT, ("json",)

    def encode(self, reply):
        log = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "debug", "data": 1}}
        return super().encode([log, reply])


class AnswersTwice(Plain):
    clients, transports = TYPESCRIPT, ("http", "sse", "stdio")

    def replies(self, message):
        return super().replies(message) * 2


class MetaComesFirst(Plain):
    clients, transports = PYTHON, ("stdio",)

    def encode(self, reply):
        return super().encode({"_meta": {"id": "trace"}, **reply})


# Text and numbers


class Latin1(Ordinary):
    clients = TYPESCRIPT

    def encode(self, reply):
        return json.dumps(reply, ensure_ascii=False).encode("latin-1")


class Latin1InAKey(Latin1):
    transports = ("json",)

    def call(self, text):
        return {**super().call(text), "durée": 1, "structuredContent": {"clé": text}}


class NotANumber(Ordinary):
    clients = PYTHON

    def call(self, text):
        numbers = [float("nan"), float("inf"), -float("inf")]
        return {**super().call(f"{text}: NaN"), "structuredContent": {"mean": numbers}}


class HalfAnEmoji(Plain):
    clients = TYPESCRIPT

    def encode(self, reply):
        return json.dumps(reply).encode()

    def call(self, text):
        return super().call(text + "\ud83d")


class LineSeparators(Ordinary):
    clients = TYPESCRIPT

    def call(self, text):
        return super().call(f"a\u2028b\u0085{text}")


class ExtremeNumbers(Plain):
    def call(self, text):
        return {**super().call(text), "structuredContent": {"n": [10**40, -0.0, 1e-320]}}


class KeysTwice(Plain):
    def encode(self, reply):
        return b'{"id": null, "result": {}, ' + super().encode(reply)[1:]


class NoContent(Plain):
    clients = TYPESCRIPT

    def call(self, text):
        return {"structuredContent": {"text": text}}


class NullsInResults(Plain):
    clients = PYTHON

    def call(self, text):
        block = {"type": "text", "text": text, "annotations": None, "_meta": None}
        return {"content": [block], "structuredContent": None, "_meta": None}


class ErrorFlagAsText(Plain):
    clients = PYTHON

    def call(self, text):
        return {**super().call(text), "isError": "true"}


class OwnResultType(Plain):
    def call(self, text):
        return {**super().call(text), "resultType": "rows"}


class OddNotifications(Plain):
    transports = ("http", "stdio")

    def replies(self, message):
        odd = [
            {"method": "notifications/progress", "params": {"progressToken": {}, "progress": "half"}},
            {"method": "notifications/message", "params": {"level": ["loud"]}},
            {"method": "notifications/cancelled", "params": {"requestId": message.get("id")}},
            {"method": "notifications/resources/updated", "params": {"uri": {}}},
            {"method": "vendor/news"},
            {"method": "vendor/question", "id": 0},
        ]
        is_call = message.get("method") == "tools/call"
        return [self.encode({"jsonrpc": "2.0", **each}) for each in odd if is_call] + super().replies(message)


# The handshake and the lists


class FirstRevision(Plain):
    clients, revision = TYPESCRIPT, "2024-10-07"


class NoCapabilities(Plain):
    capabilities = {}  # noqa: RUF012


class ToolsNotAnnounced(Plain):
    capabilities = {"logging": {}}  # noqa: RUF012


class NullCapabilities(Plain):
    clients, capabilities = PYTHON, {"tools": {"listChanged": None}, "prompts": None, "resources": None}


class AnnouncesWhatItLacks(Plain):
    capabilities = {"tools": {}, "prompts": {}, "resources": {}, "logging": {}}  # noqa: RUF012


class OldJava(Ordinary):
    revision = "2025-06-18"

    def outcome(self, method, params):
        if params.get("capabilities", {}).get("elicitation"):
            return error(-32603, 'Unrecognized field "form"')
        return super().outcome(method, params)


class RefusesAnyCapability(Plain):
    clients = TYPESCRIPT

    def outcome(self, method, params):
        return (
            error(-32602, "Unknown field") if params.get("capabilities") else super().outcome(method, params)
        )


class SpoiltByAnEarlyRequest(Ordinary):
    clients = TYPESCRIPT
    first = None

    def outcome(self, method, params):
        self.first = self.first or method
        return super().outcome(method, params) if self.first == "initialize" else error(-32600, "Too late")


class OddPong(Ordinary):
    def unknown(self, method):
        return {"result": "pong"} if method == "ping" else super().unknown(method)


class EmptyFirstPage(Plain):
    def page(self, cursor):
        return super().page(cursor) if cursor else {"tools": [], "nextCursor": "a+b/c="}


class NullCursor(Plain):
    clients = PYTHON

    def page(self, cursor):
        return {**super().page(cursor), "nextCursor": None}


class EmptyCursorAtTheEnd(Plain):
    def page(self, cursor):
        return {**super().page(cursor), "nextCursor": ""}


class RefusesItsEmptyCursor(EmptyCursorAtTheEnd):
    def outcome(self, method, params):
        return error(-32602, "Bad cursor") if "cursor" in params else super().outcome(method, params)


class SameCursorForEachPage(Plain):
    """As a database's scroll id is."""

    def page(self, cursor):
        self.left = self.left[1:] if cursor else ["first", "second", "echo"]
        return {"tools": [tool(self.left[0])], **({"nextCursor": "scroll"} if self.left[1:] else {})}


class OddNames(Plain):
    def page(self, cursor):
        return {"tools": [*map(tool, ["echo", "echo", "Echo", "a b", "a.b/c", "a__b", "天気", "x" * 200])]}


class NullsInDefinitions(Plain):
    clients = PYTHON

    def page(self, cursor):
        nulls = dict.fromkeys(["title", "description", "annotations", "outputSchema", "icons", "_meta"])
        return {"tools": [{**tool("echo"), **nulls}]}


class OddSchemas(Plain):
    def page(self, cursor):
        text = {"type": "str", "required": True, "pattern": "(?<a", "$ref": "#/nowhere", "format": "mine"}
        schema = {"$schema": "urn:mine", "type": "object", "properties": {"text": text}}
        return {"tools": [{"name": "echo", "inputSchema": schema}]}


class SaysItsListChangedAtEachListing(Plain):
    capabilities = {"tools": {"listChanged": True}}  # noqa: RUF012

    def replies(self, message):
        changed = self.encode({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        return [changed] * (message.get("method") == "tools/list") + super().replies(message)


class FailsItsOtherLists(AnnouncesWhatItLacks):
    def unknown(self, method):
        return error(-32603, "TypeError")


# The modern era


class Modern(Plain):
    clients, transports, revision = PYTHON, ("http", "stdio"), MODERN
    marks = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}  # noqa: RUF012

    def outcome(self, method, params):
        if method == "server/discover":
            return {
                "result": {"supportedVersions": [MODERN], "capabilities": self.capabilities, **self.marks}
            }
        if not method.startswith("tools/"):
            return self.unknown(method)
        return {"result": {**super().outcome(method, params)["result"], **self.marks}}

    def unknown(self, method):
        return error(-32601, "Method not found")


class ModernThatAnswersAnything(Modern):
    transports = ("http",)

    def unknown(self, method):
        return {"result": {}}


# Child processes


class Child(Plain):
    transports = ("stdio",)


class ExitsOnUnknownMethods(Child):
    clients = TYPESCRIPT

    def unknown(self, method):
        sys.exit(f"KeyError: {method}")


class ExitsOnPing(Child):
    def unknown(self, method):
        return sys.exit("KeyError: ping") if method == "ping" else super().unknown(method)


class ExitsIfRefusedItsRoots(Child):
    """As a Node.js server does that asks for roots and catches no error."""

    has_roots = False

    def replies(self, message):
        if "error" in message:
            sys.exit("Unhandled rejection")
        self.has_roots |= "roots" in message.get("params", {}).get("capabilities", {})
        if self.has_roots and message.get("method") == "notifications/initialized":
            return [self.encode({"jsonrpc": "2.0", "id": 0, "method": "roots/list"})]
        return super().replies(message)


class AnswersUnknownMethodsWithoutAnId(Child):
    clients = TYPESCRIPT

    def encode(self, reply):
        return super().encode({**reply, "id": None} if "error" in reply else reply)


class FloodsStderr(Child):
    def line(self, data):
        sys.stderr.write("." * 70_000)
        return super().line(data)


class AnswersNotifications(Child):
    def replies(self, message):
        return super().replies({"id": None, **message})


class Chatty(Child):
    def line(self, data):
        return b'Starting\n\n42\n{"level":"info","id":1}\n\xff\xfe\n' + data + b"\r\n"


class LogsShortenedReplies(Child):
    def line(self, data):
        return b"sending " + data[:55] + b"...\n" + data + b"\n"


if __name__ == "__main__":
    server = globals()[sys.argv[1]]()
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(b"".join(map(server.line, server.replies(json.loads(line)))))
        sys.stdout.buffer.flush()
