"""`toolbooth status`, `search` and `call`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway import REPORT
from gateway.cli.options import Json
from gateway.cli.output import BAD_USAGE, FAILED, fail, print_json, print_rows, say, show
from gateway.cli.remote import DEFAULT_URL, Key, Url, ask, call_tool

_SEARCH_MODES = {"hybrid": "by keywords and meaning", "keyword": "by keywords only", "indexing": "indexing"}
_SUMMARY_LENGTH = 70


def status(url: Url = DEFAULT_URL, key: Key = None, as_json: Json = False) -> None:
    """Show a running gateway's servers and their state."""
    answer = ask("GET", "/status", url, key)
    if not isinstance(servers := answer.get("servers"), list):
        fail("What answers there is not Toolbooth. Check --url.")
    if as_json:
        print_json(answer)
        return
    search = _SEARCH_MODES.get(answer["search"], answer["search"])
    show(f"Toolbooth {answer['version']}. User: {answer['user']}. Search: {search}.")
    rows = [{column: s[column] for column in ("name", "state", "transport", "tools")} for s in servers]
    print_rows(rows, if_none="No servers.")
    for server in servers:
        if server["connectUrl"] and server["state"] == "unconnected":
            show(f"{server['name']}: to connect it, open {server['connectUrl']}")
        elif server["problem"]:
            show(f"{server['name']}: {server['problem']}")
    for warning in answer.get("warnings", ()):
        show(f"Warning: {warning}")


def search(
    query: Annotated[
        list[str] | None, typer.Argument(metavar="WORDS...", help="What you want to do.")
    ] = None,
    server: Annotated[str | None, typer.Option(help="Only this server; alone, lists its tools.")] = None,
    name: Annotated[list[str] | None, typer.Option(help="Show this tool's whole definition.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many tools to show.")] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Search a running gateway's tools, as the model does."""
    given = {"query": " ".join(query or ()), "server": server, "names": name, "limit": limit}
    result = call_tool(
        "search_tools", {k: value for k, value in given.items() if value}, url, key, {REPORT: True}
    )
    if result.get("isError"):
        fail(_text_of(result))
    try:
        answer = json.loads(_text_of(result))
        tools = answer["tools"]
    except (ValueError, KeyError, TypeError):
        fail("What answers there is not Toolbooth. Check --url.")
    if as_json:
        print_json(answer)
    else:
        notes = result.get("_meta", {}).get(REPORT, {}).get("notes", [])
        more = [f"Next best: {' '.join(answer['more'])}"] if "more" in answer else []
        _show_found(tools, [*more, *notes], whole=bool(name))
    if name and not tools:
        raise typer.Exit(FAILED)


def _show_found(tools: list[dict[str, Any]], notes: list[str], *, whole: bool) -> None:
    if whole:
        for tool in tools:
            show(f"{tool['name']}\n{tool['description']}\n{json.dumps(tool.get('inputSchema'), indent=2)}")
            show(f"Returns {tool['returns']}\n" if "returns" in tool else "")
    elif tools:
        print_rows([_row(tool) for tool in tools])
        say("Run one with `toolbooth call TOOL ARGUMENT=VALUE...`; those marked ? are optional.")
        say("`toolbooth search --name TOOL` shows all of a definition.")
    for note in notes:
        say(note)


def _row(tool: dict[str, Any]) -> dict[str, Any]:
    schema, summary = tool.get("inputSchema"), " ".join(str(tool["description"]).split())
    required = (schema or {}).get("required") or ()
    names = [name if name in required else f"{name}?" for name in (schema or {}).get("properties") or ()]
    return {
        "tool": tool["name"],
        "arguments": _cut(" ".join(sorted(names, key=lambda n: n.endswith("?"))), 40) if schema else "...",
        "description": _cut(summary, _SUMMARY_LENGTH),
    }


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def call(
    tool: Annotated[
        str | None, typer.Argument(metavar="TOOL", help="Its name from `search`: server__tool.")
    ] = None,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE... | JSON | -]", help="- reads a JSON object from the input."),
    ] = None,
    script: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Run this Python (- is the input). TOOL may be run_read_script."),
    ] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Call a tool, or run a script, through a running gateway."""
    if script:
        if arguments or tool not in (None, "run_script", "run_read_script"):
            fail("--script takes no arguments, and no TOOL but run_read_script or run_script.", BAD_USAGE)
        result = call_tool(tool or "run_script", {"code": _code_in(script)}, url, key)
    elif tool is None:
        fail("Name a TOOL, or give --script FILE.", BAD_USAGE)
    else:
        result = call_tool(tool, _arguments(arguments or []), url, key)
    if as_json:
        print_json(result)
    else:
        (say if result.get("isError") else show)(_text_of(result))
    if result.get("isError"):
        raise typer.Exit(FAILED)


def _code_in(file: Path) -> str:
    from gateway.config import ConfigError
    from gateway.config.source import LINE_BREAK, MAX_FILE_BYTES, decode_source, read_source

    try:
        if file == Path("-"):
            source = decode_source(file, typer.get_binary_stream("stdin").read(MAX_FILE_BYTES + 1))
        else:
            source = read_source(file)
    except ConfigError as error:
        fail(error.problems[0], BAD_USAGE)
    if not source.text.strip():
        fail("The script is empty. Check that it is the right file, and saved.", BAD_USAGE)
    return LINE_BREAK.sub("\n", source.text)


def _arguments(words: list[str]) -> dict[str, Any]:
    """Parse KEY=VALUE pairs and JSON objects. A VALUE stays text, and the gateway coerces it by schema."""
    arguments: dict[str, Any] = {}
    for position, word in enumerate(words, start=1):
        name, has_equals, value = word.partition("=")
        if word == "-" or word.lstrip().startswith(("{", "[")):
            given = _json_object(typer.get_binary_stream("stdin").read() if word == "-" else word)
        elif has_equals and name:
            given = {name: value}
        else:
            fail(f"Argument {position} is neither KEY=VALUE nor a JSON object.", BAD_USAGE)
        if twice := given.keys() & arguments.keys():
            fail(f"{min(twice)} is given twice. Remove one.", BAD_USAGE)
        try:  # the SDK would send an overflowed number as null
            json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            fail(f"Argument {position} has a number that is too large, or is not valid text.", BAD_USAGE)
        arguments |= given
    return arguments


def _json_object(text: str | bytes) -> dict[str, Any]:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    fix = "Put a JSON object in single quotes, or write KEY=VALUE."
    try:
        value = json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        fail(f"The arguments are not valid JSON: {error}. {fix}", BAD_USAGE)
    return value if isinstance(value, dict) else fail(f"The arguments are not an object. {fix}", BAD_USAGE)


def _text_of(result: dict[str, Any]) -> str:
    if not result.get("content") and "structuredContent" in result:
        return json.dumps(result["structuredContent"], indent=2, ensure_ascii=False)
    return "\n".join(map(_block_as_text, result.get("content", ())))


def _block_as_text(block: dict[str, Any]) -> str:
    content = block.get("resource", block)
    if "text" in content:
        return str(content["text"])
    return f"[{block['type']}: {content.get('uri') or content.get('mimeType')}; --json has all of it]"
