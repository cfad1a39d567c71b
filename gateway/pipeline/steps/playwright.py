"""The step that fits the `playwright` preset to a gateway. Its server expects a client on the same machine.

The server keeps files within its working folder, which the preset makes the person's own. This step does the
three things for which the server has no setting: it refuses addresses that lead to the disk, keeps the
working folder itself unwritten, and puts what the server saved into the result.
"""

import asyncio
import base64
import os
import re
import sys
from collections.abc import Awaitable
from pathlib import Path, PureWindowsPath

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.pipeline import results
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.upstream.registry import CurrentRegistry

MAX_INLINE_BYTES = 10 * 1024 * 1024

_FILES = "files"
# Browsers skip these characters when they look for the scheme.
_NOT_IN_A_SCHEME = re.compile(r"[\x00-\x20]")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):")
# The server refuses file: unless the operator allows it, but it opens view-source:file: and chrome: pages.
_SCHEMES = frozenset({"http", "https", "data", "file", "localhost"})  # the last as in localhost:3000
_SNAPSHOT_LINK = re.compile(r"(?m)^### Snapshot\n(- \[Snapshot\]\((.+)\))$")
_CONSOLE_LINK = re.compile(r"(?m)^- New console entries: .+$")
_IMAGE_TYPES = {".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}


def confine_browser(current: CurrentRegistry, call: ToolCall, call_next: Next) -> Awaitable[Result]:
    if call.to.tool and current.config.servers[call.to.server].preset == "playwright":
        return _confined(current, call, call.to.tool.original, call_next)
    return call_next(call)


async def _confined(current: CurrentRegistry, call: ToolCall, tool: str, call_next: Next) -> Result:
    registry, server = current.registry, call.to.server
    call.arguments = arguments = _checked(object_at(call.arguments))
    result = await call_next(call)
    if (folders := registry.specs[server].folders) is None or results.outcome_of(result) != "ok":
        return result
    folder = folders.of(registry.owner(server, call.request.user.id))
    return await asyncio.to_thread(_with_saved_files, result, folder, tool, arguments)


def _checked(given: JsonObject) -> JsonObject:
    # Among the arguments, _meta.cwd would move the folder at which a filename starts.
    arguments = {name: value for name, value in given.items() if name != "_meta"}
    if isinstance(url := arguments.get("url"), str):
        plain = _NOT_IN_A_SCHEME.sub("", url).lower()
        if (scheme := _SCHEME.match(plain)) and scheme[1] not in _SCHEMES and plain != "about:blank":
            raise CallError("refused", "The browser opens only web pages. Give an http or https address.")
    if isinstance(filename := arguments.get("filename"), str) and filename:
        arguments["filename"] = _among_files(filename)
    return arguments


def _among_files(filename: str) -> str:
    """Move a name into `files`. npx starts in the folder above, and would obey an .npmrc saved there."""
    path = PureWindowsPath(filename)  # which reads both kinds of slash, and drives
    if path.anchor or not path.parts or any(not part.strip(". ") for part in path.parts):
        raise CallError("refused", 'Give a "filename" such as page.png, with no leading / and no "..".')
    return path.as_posix() if path.parts[0] == _FILES and path.parts[1:] else f"{_FILES}/{path.as_posix()}"


def _with_saved_files(result: Result, folder: Path, tool: str, arguments: JsonObject) -> Result:
    """The result with the contents of the files that it only names. Blocks."""
    content = jsonrpc.member(result, "content")
    if not isinstance(content, list) or not content or not isinstance(object_at(content[0]).get("text"), str):
        return result
    filename, text = arguments.get("filename"), content[0]["text"]
    if isinstance(filename, str) and (saved := _read(folder, filename)):
        if tool == "browser_take_screenshot":
            kind = arguments.get("type") or _IMAGE_TYPES.get(Path(filename).suffix.lower(), "png")
            content.append(
                {"type": "image", "data": base64.b64encode(saved).decode(), "mimeType": f"image/{kind}"}
            )
        elif b"\0" not in saved and tool != "browser_pdf_save":
            content.append({"type": "text", "text": saved.decode(errors="replace")})
    elif (link := _SNAPSHOT_LINK.search(text)) and (saved := _read(folder, link[2])) is not None:
        text = f"{text[: link.start(1)]}```yaml\n{saved.decode(errors='replace')}\n```{text[link.end(1) :]}"
    content[0]["text"] = _CONSOLE_LINK.sub("- New console entries: see browser_console_messages", text)
    return {**result, "content": jsonrpc.raw(content)}


def _read(folder: Path, name: str) -> bytes | None:
    """A file of the person's, unless it is too large. A page can forge a link, so no other file is read."""
    try:
        file = (folder / name).resolve()
        is_theirs = file.is_relative_to(folder.resolve()) and file.is_file()
        return _read_unless_replaced(file) if is_theirs else None
    except (OSError, ValueError):
        return None


def _read_unless_replaced(file: Path) -> bytes | None:
    """A sandboxed server could swap the checked file for a link to one that only the gateway may read."""
    without_waiting = getattr(os, "O_NONBLOCK", 0)  # or for a pipe
    with open(file, "rb", opener=lambda path, flags: os.open(path, flags | without_waiting)) as opened:
        if sys.platform == "linux" and Path(f"/proc/self/fd/{opened.fileno()}").readlink() != file:
            return None
        content = opened.read(MAX_INLINE_BYTES + 1) or b""
    return content if len(content) <= MAX_INLINE_BYTES else None
