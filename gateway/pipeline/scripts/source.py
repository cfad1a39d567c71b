"""Reads a script's code, to find a forgotten `await` and to tie the code to the prelude.

Monty knows newer syntax than this Python may. Code that does not parse here goes to Monty as it is.
"""

import ast
import warnings
from collections.abc import Iterator

from adapters.turns import Work
from gateway.pipeline.scripts.mistakes import AWAIT, ScriptFailed


def prepared(code: str) -> Work[str]:
    """Return the code to run, with the same lines. Raises `ScriptFailed` if a statement drops a coroutine."""
    is_async, statements = {"call": True, "call_pages": True}, []
    insertions: list[tuple[int, int, bytes]] = []  # line, column and text
    for node in _nodes(code):
        if isinstance(node, ast.AsyncFunctionDef | ast.FunctionDef):
            is_async[node.name] = is_async.get(node.name, True) and isinstance(node, ast.AsyncFunctionDef)
        elif isinstance(node, ast.Expr) and (name := _called(node.value)):
            statements.append((node.lineno, name))
        elif isinstance(node, ast.Import):
            names = (each for each in node.names if each.name == "asyncio" and not each.asname)
            insertions += ((*_end(each), b" as _asyncio") for each in names)
        elif isinstance(node, ast.Module) and node.body and isinstance(last := node.body[-1], ast.Expr):
            insertions += (last.lineno, last.col_offset, b"_bounded(("), (*_end(last), b"))")
        yield
    for line, name in sorted(statements):
        if is_async.get(name):
            raise ScriptFailed(f"An `await` is missing, so nothing was run. Write `await {name}(...)`.", line)
    lines = code.encode().splitlines(keepends=True)
    for line, column, text in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text + lines[line - 1][column:]
    return b"".join(lines).decode()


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


def line_at(code: str, offset: int) -> int:
    """Return the number of the line that holds this byte."""
    return len(code.encode()[: offset + 1].splitlines())


def _end(node: ast.alias | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _called(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _nodes(code: str) -> Iterator[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.walk(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return iter(())
