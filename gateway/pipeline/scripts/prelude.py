"""Runs inside the worker before each script. The gateway reads this file as text, and never imports it.

JSON is written and parsed here, so that it costs the worker's CPU and memory, and not the event loop's.
A script shares these globals and may well name a variable `json`, so the functions keep what they need.
"""

import asyncio as _asyncio
import collections  # noqa: F401
import datetime
import json
import math
import re
from typing import Any

# The worker supplies these.
_send_to_gateway: Any
_send_all_to_gateway: Any

true, false, null = True, False, None

_unstarted: dict[int, tuple[str | int, Any]] = {}
"""The coroutines that need an `await`, by id. Each follows its tool's name, or else its line."""


def _define_calls() -> tuple[Any, Any, Any]:
    dumps, loads, is_a, text, id_of = json.dumps, json.loads, isinstance, str, id
    moments, collection_of, count = (datetime.date, datetime.time), list, len
    replace, number, is_finite, type_of = re.sub, float, math.isfinite, type
    half_pair = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
    unawaited: dict[int, tuple[str, str, Any]] = {}  # name, arguments and coroutine, by the coroutine's id

    def as_json(value: Any) -> Any:
        if is_a(value, moments):
            return value.isoformat()
        if (kind := type_of(value).__name__) == "Decimal" and type_of(value)(text(number(value))) == value:
            return number(value)
        if kind in ("Decimal", "timedelta"):
            raise TypeError(
                f"The {kind} {value} cannot be sent exactly. Round it, or make it a str or an int."
            )
        return collection_of(value)  # such as a set

    def parsed(data: str) -> Any:
        try:
            value = loads(data)
        except ValueError:
            # A JavaScript server that cuts a text inside an emoji leaves half of it, which Monty refuses.
            try:
                return loads(replace(half_pair, r"\1", data)) if "\\ud" in data else data
            except ValueError:
                return data
        return data if is_a(value, number) and not is_finite(value) else value  # "NaN" is no JSON

    def value_of(kind: str, data: str, *, raises: bool = True) -> Any:
        if kind == "stop":
            raise KeyboardInterrupt  # which `except Exception` lets through
        if kind == "error" and raises:
            raise RuntimeError(data)
        if kind == "page":
            data = data[data.index("\n") + 1 :]
        return RuntimeError(data) if kind == "error" else parsed(data)

    def take(key: int) -> Any:
        if key not in unawaited:
            raise RuntimeError("cannot reuse already awaited coroutine")
        _unstarted.pop(key, None)
        return unawaited.pop(key)[:2]

    def encode(name: str, arguments: Any) -> str:
        if not is_a(name, text):
            raise TypeError("call() takes the tool's name first")
        return dumps(arguments or {}, default=as_json, allow_nan=False, ensure_ascii=False)

    def call(name: str, arguments: Any = None) -> Any:
        encoded = encode(name, arguments)

        async def send() -> Any:
            return value_of(*await _send_to_gateway(*take(key)))  # noqa: F821

        key = id_of(coroutine := send())
        unawaited[key] = name, encoded, coroutine
        _unstarted[key] = name[:200], coroutine
        return coroutine

    async def call_pages(name: str, arguments: Any = None, max_pages: int | None = None) -> Any:
        pages: list[Any] = []
        while True:
            kind, data = await _send_to_gateway(name, encode(name, arguments))  # noqa: F821
            pages.append(value_of(kind, data))
            if kind != "page":
                return pages
            changed = loads(data[: data.index("\n")])
            is_repeat = not changed and pages[-1] in pages[-2:-1]  # the last change was of a page's size, say
            if max_pages is not None and count(pages) >= max_pages and not is_repeat:
                return pages
            if not changed:
                raise RuntimeError(f"{name}: It has another page, but no argument that leads to it.")
            arguments = {**(arguments or {}), **changed}

    def as_one_message(waits: Any, return_exceptions: bool) -> Any:
        """Gather plain calls, or give None. A message to the gateway costs a third as much as a call."""
        keys = [id_of(wait) for wait in waits]

        async def send() -> Any:
            replies = await _send_all_to_gateway([take(key) for key in keys], return_exceptions)  # noqa: F821
            return [value_of(*reply, raises=not return_exceptions) for reply in replies]

        return send() if count([key for key in {*keys} if key in unawaited]) == count(keys) else None

    return call, call_pages, as_one_message


call, call_pages, _as_one_message = _define_calls()


def _define_tracked() -> tuple[Any, Any]:
    type_of, id_of = type, id

    def tracked(line: int, coroutine: Any) -> Any:
        """Note whether a coroutine with no `await` before it ever starts."""

        async def start() -> Any:
            _unstarted.pop(key, None)
            return await coroutine

        if type_of(coroutine).__name__ != "coroutine":
            return coroutine
        key = id_of(starting := start())
        _unstarted[key] = line, starting
        return starting

    return tracked, lambda coroutine: _unstarted.pop(id_of(coroutine), None)


_tracked, _excuse = _define_tracked()


def _first_unstarted() -> str | int | None:
    for origin, _ in _unstarted.values():
        return origin
    return None


def _define_bounded(most: int = 200_000) -> Any:
    is_a, type_of, each_of, mapping = isinstance, type, iter, dict
    single = (str, int, float, bytes, type(None))
    room = most

    def plain(part: Any) -> Any:
        """Copy the last expression, with a list for all that can be iterated, such as `keys()` or a `map`.

        Monty would hand those out as text. The gateway takes in all the values in one step, hence the bound.
        """
        nonlocal room
        if (room := room - 1) < 0:
            raise ValueError(f"The last expression holds over {most:,} values. Filter or count them.")
        if is_a(part, single):
            return part
        if is_a(part, mapping):
            return {key: plain(value) for key, value in part.items()}
        if type_of(part).__name__ == "coroutine":
            raise TypeError("The last expression holds a coroutine.")
        try:
            items = each_of(part)
        except TypeError:
            return part
        return [plain(item) for item in items]

    return plain


_bounded = _define_bounded()


def _define_next() -> Any:
    is_a, generated = isinstance, list

    def next(items: Any, *default: Any) -> Any:
        """Monty makes a list of a generator expression, which its own `next` refuses."""
        for item in items:
            return items.pop(0) if is_a(items, generated) else item
        if default:
            return default[0]
        raise StopIteration

    return next


next = _define_next()


class _Asyncio:
    """Monty's `asyncio`, with a `gather` that takes `return_exceptions`."""

    def __init__(self) -> None:
        self.run, self.sleep, self.create_task = _asyncio.run, _asyncio.sleep, _asyncio.create_task

    def gather(self, *waits: Any, return_exceptions: bool = False) -> Any:
        async def caught(wait: Any) -> Any:
            try:
                return await wait
            except Exception as error:
                return error

        async def alone(wait: Any) -> Any:
            return [await wait]  # Monty's own would lose the script's line from a traceback

        if together := _as_one_message(waits, return_exceptions):
            return together
        for wait in waits[1:]:  # if the first raises at once, the script may end before these start
            _excuse(wait)
        each = [caught(wait) for wait in waits] if return_exceptions else waits
        # Counted without `len`, which a script may have given another meaning.
        return alone(each[0]) if each and not each[1:] else _asyncio.gather(*each)


asyncio = _Asyncio()
