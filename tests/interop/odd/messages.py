"""Oddities in messages, which any transport can carry, and in the output of a child process.

    python messages.py CLASS      serves one over stdio

It imports only the standard library, so that it starts at once.
"""

import json
import sys

TYPESCRIPT, PYTHON = ("typescript",), ("python",)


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
