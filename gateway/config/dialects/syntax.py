"""Parses JSON, a fragment of it, Codex's TOML, Continue's YAML, or any of them inside Markdown."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from gateway.config import jsonc
from gateway.config.dialects import yaml_syntax
from gateway.config.errors import ConfigError, Problem
from gateway.config.jsonc import CURLY_QUOTES, Document, Node, Span
from gateway.config.source import LINE_BREAK, Source

_LINE_START = r"(?:^|(?<=\r))"
_FENCED = re.compile(rf"(?ms){_LINE_START}[ \t>]*(```+|~~~+)[^\r\n`]*[\r\n](.*?)(?:(?<=[\r\n])[ \t>]*\1|\Z)")
_LOOKS_LIKE_JSON = re.compile(r"""[\s\u200b\ufeff]*(?:[{"]|/[/*]|\[\s*[\[\]{"])""")
_LOOKS_LIKE_TOML = re.compile(rf"""(?m){_LINE_START}[ \t\xa0\[]*+["']?mcp_servers["']?\s*[].=]""")
_LOOKS_LIKE_YAML = re.compile(rf"(?m){_LINE_START}[ \xa0]*+(?:mcpServers:|-[ \xa0]name:)")
# Odd spaces, as in text copied from a web page. Strings and comments are matched only to skip them.
_ODD_SPACE_IN_TOML = re.compile(
    r"""(?s)("{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*'|#[^\n]*)|[\xa0\u200b\u202f\u3000\ufeff]"""
)
_NAMES_A_SERVER = re.compile(r"""\b(?:command|url|serverUrl|httpUrl|preset)\W?\s*[:=]""")
_ADD_COMMAND = re.compile(r"\b(claude|gemini) mcp add\s")


def parse_any(source: Source) -> tuple[Document, bool]:
    """The document, and whether the file was one whole piece of JSON."""
    # A prompt in a YAML file may hold a code block.
    is_whole = _LOOKS_LIKE_JSON.match(source.text) or _is_yaml(source.path, _FENCED.sub("", source.text))
    snippet = source if is_whole else _without_markdown(source)
    if not _LOOKS_LIKE_JSON.match(snippet.text):
        if source.path.suffix.lower() == ".toml" or _LOOKS_LIKE_TOML.search(snippet.text):
            return _toml(snippet), False
        if _is_yaml(source.path, snippet.text):
            return yaml_syntax.parse(snippet), False
        if command := _ADD_COMMAND.search(source.text):
            fix = f"Run it with `toolbooth add` in the place of `{command[0].strip()}`."
            _fail(source, source.line_at(command.start()), f"this is a command, not a configuration. {fix}")
    document = jsonc.parse(snippet)
    return document, snippet is source and not document.lacks_braces


def _is_yaml(path: Path, text: str) -> bool:
    is_named_so = path.suffix.lower() in (".yaml", ".yml") and bool(text.strip())
    return is_named_so or _LOOKS_LIKE_YAML.search(text) is not None


def _without_markdown(source: Source) -> Source:
    """Blank out all but the code block that has the servers, so that lines keep their numbers."""
    blocks = list(_FENCED.finditer(source.text))
    blocks = [block for block in blocks if _NAMES_A_SERVER.search(block[2])] or blocks[:1]
    if not blocks:
        return source
    if len(blocks) > 1:
        lines = ", ".join(str(source.line_at(block.start())) for block in blocks)
        fault = f"several code blocks hold servers (lines {lines}). Keep only the one that you mean."
        _fail(source, source.line_at(blocks[1].start()), fault)
    start, end = blocks[0].span(2)
    return replace(source, text=re.sub(r"[^\r\n]", " ", source.text[:start]) + source.text[start:end])


def _toml(source: Source) -> Document:
    text = _ODD_SPACE_IN_TOML.sub(lambda match: match[1] or " ", LINE_BREAK.sub("\n", source.text))
    try:
        data = tomllib.loads(text, parse_float=str)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"\(at line (\d+)", str(error))
        line = int(place[1]) if place else source.line_at(len(source.text))
        _fail(source, line, _toml_fault(str(error), text.split("\n")[line - 1]))
    except RecursionError:
        _fail(source, 1, "values are nested too deep. Check that it is the right file.")
    root = jsonc.node_of(data, Node("object", Span(0, 0)))
    return Document(source, _with_positions(root, source.text, 0), (), ())


def _toml_fault(error: str, line: str) -> str:
    """Explain a TOML error in our own words, since the library's messages can quote the file."""
    if any(quote in line for quote in CURLY_QUOTES):
        return 'curly quotes are not TOML. Replace them with straight quotes (").'
    if re.search(r"overwrite|twice|[Dd]uplicate|redefine", error):
        return "duplicate key or table: it was defined further up already. Remove or rename one."
    if "\\" in line:
        return "a backslash starts an escape that TOML lacks. Put a Windows path in single quotes."
    return "not valid TOML. Check the quotes and brackets on this line and the one before."


def _with_positions(node: Node, text: str, start: int, key: Span | None = None) -> Node:
    """Add the positions that `tomllib` lacks: a key's is its first occurrence after its table's name."""
    members = {}
    for name, member in node.members.items():
        found = re.compile(rf"""(?<![\w-]){re.escape(name)}["']?[ \t]*[].=]""").search(text, start)
        at = found.start() if found else start
        members[name] = _with_positions(member, text, at, Span(at, at))
    items = tuple(_with_positions(item, text, start) for item in node.items)
    return replace(node, span=Span(start, start), key=key, members=members, items=items)


def _fail(source: Source, line: int, message: str) -> NoReturn:
    raise ConfigError([Problem(source.path, line, message)]) from None
