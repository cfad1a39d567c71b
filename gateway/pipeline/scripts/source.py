"""Reads a script's code, to find a forgotten `await` and to tie the code to the prelude.

Monty knows newer syntax than this Python may. Code that does not parse here goes to Monty as it is.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import accumulate

from adapters.turns import Work
from gateway.pipeline.scripts.mistakes import AWAIT, ScriptFailed

# Each quote may stay open, so that no text is read twice.
_COMMENT_OR_STRING = re.compile(
    r"""
    \#.*
    | (\"{3}|\'{3}) (?s: \\. | (?!\1). )*+ \1?
    | (?P<formatted> \b(?i:rf|fr?) (?!\"{3}|\'{3}) (["'])
        (?: \\. | \{\{ | \{ (?: [^{}\n] | \{[^{}\n]*+\} )*+ \} | (?!\3). )*+ \3? )
    | (["']) (?: \\. | (?!\4). )*+ \4?
    """,
    re.VERBOSE,
)

_NO_EARLY_EXIT = (
    "Nothing was run: a generator here runs to its end, so this would `await` for every item. "
    "Write a `for` loop with `break`."
)

Insertion = tuple[int, int, bytes]
"""A line, a column and the text to put there."""


def prepared(code: str) -> Work[str]:
    """Return the code to run, with the same lines. Raises `ScriptFailed` for a mistake that can be seen."""
    is_async, statements, unawaited = {"call": True, "call_pages": True}, [], []
    insertions: list[Insertion] = []
    in_function, in_string, awaited = set[ast.AST](), set[ast.AST](), set[ast.AST]()
    in_early_exit = set[ast.AST]()
    for node in _nodes(code):  # a parent comes before its children
        in_early_exit.update(_skipped_by_early_exit(node))
        if isinstance(node, ast.AsyncFunctionDef | ast.FunctionDef):
            is_async[node.name] = is_async.get(node.name, True) and isinstance(node, ast.AsyncFunctionDef)
            in_function.add(node)
        elif isinstance(node, ast.JoinedStr):
            in_string.add(node)  # where Python 3.11 gives wrong columns
        elif isinstance(node, ast.Await):
            if node in in_early_exit:
                raise ScriptFailed(_NO_EARLY_EXIT, node.lineno)
            awaited.add(node.value)
        elif isinstance(node, ast.Call) and node not in awaited and node not in in_string:
            unawaited.append(node)
        elif isinstance(node, ast.Expr) and (name := _called(node.value)):
            statements.append((node.lineno, name))
        elif isinstance(node, ast.Import):
            names = (each for each in node.names if each.name == "asyncio" and not each.asname)
            insertions += ((*_end(each), b" as _asyncio") for each in names)
        elif isinstance(node, ast.Module) and node.body and isinstance(last := node.body[-1], ast.Expr):
            insertions += _around(last, b"_bounded((", b"))")
        elif isinstance(node, ast.Return) and node.value and node not in in_function:
            insertions += _around(node.value, b" _bounded((", b"))")
        for region in (in_function, in_string, in_early_exit):
            region.update(ast.iter_child_nodes(node) if node in region else ())
        yield
    for line, name in sorted(statements):
        if is_async.get(name):
            raise ScriptFailed(f"An `await` is missing, so nothing was run. Write `await {name}(...)`.", line)
    tracked = {name for name in is_async if is_async[name]} - {"call"}  # which keeps track of its own
    for node in unawaited:
        match node:
            case ast.Call(ast.Name(name)) if name in tracked:
                insertions += _around(node, b"_tracked(%d, " % node.lineno, b")")
            case ast.Call(ast.Name("map"), [ast.Name(name) as mapped, *_]) if name in tracked:
                insertions += _around(mapped, b"lambda *_each: _tracked(%d, " % node.lineno, b"(*_each))")
    return _with_insertions(code.encode(), insertions).decode()


def _skipped_by_early_exit(node: ast.AST) -> list[ast.AST]:
    """Of `any(... for ...)` and its like, the parts that Python would not run for every item."""
    match node:
        case ast.Call(ast.Name("next" | "any" | "all"), [ast.GeneratorExp(item, [outermost, *inner]), *_]):
            return [item, *outermost.ifs, *inner]
    return []


def _around(node: ast.expr | ast.stmt, before: bytes, after: bytes) -> list[Insertion]:
    return [(node.lineno, node.col_offset, before), (*_end(node), after)]


def _with_insertions(code: bytes, insertions: list[Insertion]) -> bytes:
    """Insertions at the same place keep their order."""
    starts = [0, *accumulate(map(len, code.splitlines(keepends=True)))]
    pieces, done = list[bytes](), 0
    for line, column, text in sorted(insertions, key=lambda each: each[:2]):
        pieces += code[done : (done := starts[line - 1] + column)], text
    return b"".join([*pieces, code[done:]])


def never_awaited(code: str, tool: str) -> Work[ScriptFailed]:
    """Return the failure of a script that has ended without awaiting a call of `tool`."""
    awaited, calls = set(), []
    for node in _nodes(code):  # a parent comes before its children
        if isinstance(node, ast.Await):
            awaited.add(node.value)
        elif isinstance(node, ast.Call) and _called(node) == "call" and node not in awaited:
            names_it = any(isinstance(each, ast.Constant) and each.value == tool for each in node.args[:1])
            calls.append((not names_it, node.lineno))
        yield
    cause = f"A call of {tool} did not run, because its `await` is missing. {AWAIT}"
    return ScriptFailed(cause, min(calls)[1] if calls else None)


def stopped_at(code: str, line: int) -> Work[int]:
    """Return the line where a script was stopped, which Monty says is `line`.

    Of an exception that has passed a `try`, Monty gives the last line of the `except` or `finally`.
    """
    first_await: dict[ast.AST, int] = {}
    passed = None
    for node in reversed(list(_nodes(code))):  # a child comes before its parent
        awaits = [first_await[each] for each in ast.iter_child_nodes(node) if each in first_await]
        if isinstance(node, ast.Await) or awaits:
            first_await[node] = node.lineno if isinstance(node, ast.Await) else min(awaits)
        if isinstance(node, ast.Try):
            last = (node.finalbody or node.handlers[-1].body)[-1]
            if last.lineno <= line <= _end(last)[0] and last not in first_await:
                passed = first_await.get(node, passed)
        yield
    return passed or line


def line_at(code: str, offset: int) -> int:
    """Return the number of the line that holds this byte."""
    return len(code.encode()[: offset + 1].splitlines())


def _end(node: ast.alias | ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _called(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _nodes(code: str) -> Iterator[ast.AST]:
    tree = _parsed(code) or _parsed(_COMMENT_OR_STRING.sub(_emptied_if_formatted, code))
    return ast.walk(tree) if tree else iter(())


def _parsed(code: str) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _emptied_if_formatted(match: re.Match[str]) -> str:
    """Models write `f"{row["id"]}"`, which Python 3.11 cannot parse. Blanks keep every column in place."""
    return f'"{" " * (len(match[0].encode()) - 2)}"' if match["formatted"] else match[0]
