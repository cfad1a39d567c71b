"""The one path that every call takes.

A `Request` is what a client asked for, without its era's envelope. The `Pipeline` makes it a `ToolCall` and
passes that through the `steps`, in the order that `gateway/app.py` lists them. A step raises `CallError` to
refuse, and uses `ask` to send the person to a page.
"""
