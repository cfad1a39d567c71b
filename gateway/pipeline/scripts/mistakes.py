"""Tells a model what is wrong with its script, on which line, and what to write instead."""

import re

from gateway.config.schema import ScriptsConfig

_LONGEST_CAUSE = 6_000  # an error about arguments quotes the tool's schema

AWAIT = "Write `await call(...)`, or `(await call(...))[...]`. An `async def` needs `await` too."
_MODULES = "asyncio, json, re, math, datetime and collections"
_ALONE = "A script has no files, network or environment. It reaches everything through `await call(...)`."
_UTC = "For the present time, write `datetime.datetime.now(datetime.timezone.utc)`."

_REMEDIES = [
    (re.compile(pattern), remedy)
    for pattern, remedy in {
        r"^(?:Type|Attribute)Error: .*\bcoroutine\b": f"An `await` is missing. {AWAIT}",
        r"^TypeError: 'list' object can't be awaited": "For a list of calls, write `asyncio.gather(*calls)`.",
        r"^TypeError: .* can't be awaited": "Only `call(...)`, `asyncio` and an `async def` take `await`.",
        r"^TypeError: call\(\)": 'Write `await call("server__tool", {"argument": value})`.',
        r"^TypeError: .*call_pages\(\)": 'Write `await call_pages("server__tool", {...}, max_pages=None)`.',
        r"^TypeError: the JSON object must be str": "A result is parsed already. Leave out `json.loads`.",
        r"^TypeError: .* 'datetime.datetime' and 'datetime.datetime'|^TypeError: .*offset-naive": (
            f"Only one of them has a time zone. {_UTC}"
        ),
        r"^AttributeError: .*datetime' has no attribute '(?:UTC|utc\w+)'": _UTC,
        r"^NameError: name '(?:exit|quit)'|^AttributeError: module 'sys' .* 'exit'|^SystemExit": (
            "To end early, write `return`. It works outside a function too."
        ),
        r"^NameError: name '\w+(?:Error|Exception)'": "Write `except Exception` to catch a tool's error.",
        r"^NameError: name '(\w+__\w+)'": r'A tool is not a function. Write `await call("\1", {...})`.',
        r"^NameError: name '(Counter|defaultdict|deque|namedtuple)'": r"Write `collections.\1`.",
        r"^NameError: name '(date|timedelta|timezone)'": r"Write `datetime.\1`.",
        r"^NameError: name '(base64|csv|functools|hashlib|itertools|random|statistics|time)'": (
            r"Write `import \1` first."
        ),
        r"^NameError": f'Besides its own names, a script has `call("server__tool", {{...}})`, {_MODULES}.',
        r"^AttributeError: module 'datetime' has no attribute '(\w+)'": r"Try `datetime.datetime.\1`.",
        r"^AttributeError: (?:module 'asyncio'|'_Asyncio')": (
            "asyncio has gather, create_task, sleep and run. The gateway limits parallel calls by itself."
        ),
        r"^AttributeError: 'dict' object": 'A result is plain JSON. Write `result["field"]`.',
        r"^(?:KeyError|IndexError|TypeError: \w+ indices|AttributeError: '(?:list|str)' object)": (
            "Print a little of the result to see its shape."
        ),
        r"^(?:Type|Attribute)Error: 'NoneType' object": "A value is null or missing. Check for None first.",
        r"^(?:Type|Attribute)Error: 'RuntimeError' object": (
            "A gathered call failed. Check its result with `isinstance(result, Exception)`."
        ),
        r"^(?:ModuleNotFound|Import)Error": f"Only part of the standard library is here, such as {_MODULES}.",
        r"^PermissionError|^RuntimeError: '\S+' is not supported in this environment": _ALONE,
        r"^NotImplementedError: gather": "Write `asyncio.gather`, and do not import it.",
        r"^NotImplementedError: .*yield": "Collect the values in a list, and return that.",
        r"^NotImplementedError: .*'del'": "Use `.pop(...)`.",
        r"^NotImplementedError: .*async (?:with|for)": "Use a plain loop or `asyncio.gather`.",
        r"^TypeError: .*does not support subclassing": "Use a built-in class, such as ValueError or dict.",
        r"^(?:NotImplemented|Attribute)Error|^TypeError: .* not yet supported": (
            "This is a subset of Python. Use plain functions, loops, lists and dicts."
        ),
        r"^SyntaxError: .*token `": "Send plain Python, with no fence around it.",
        r"^SyntaxError: 'await' outside": "Define the function with `async def`, and `await` it too.",
        r"^SyntaxError": "Correct the line. The code is Python, and may `await` outside a function.",
        r"^RuntimeError: suspension limit": "It waited or read the clock too often. Do that less in a loop.",
        r"^RecursionError": "Use a loop.",
    }.items()
]


class ScriptFailed(Exception):
    """A script did not run to its end. The message is the cause and the remedy."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line

    def describe(self, code: str) -> str:
        if self.line is None:
            return f"The script failed. {self}"
        source = "".join(_lines(code)[self.line - 1 : self.line]).strip()
        return f"The script failed at line {self.line}: {source:.200}\n{self}"


def with_remedy(error: str, limits: ScriptsConfig) -> str:
    """Add the remedy to an exception, which is given as "Type: message"."""
    if error.startswith("MemoryError"):
        return out_of_memory(limits)
    error = error[:_LONGEST_CAUSE]
    for pattern, remedy in _REMEDIES:
        if match := pattern.match(error):
            return f"{error}\n{match.expand(remedy)}"
    return error


def out_of_memory(limits: ScriptsConfig) -> str:
    limit = f"{limits.max_memory_bytes:,} bytes of memory (scripts.maxMemoryBytes)"
    return f"It needs more than {limit}. Fetch smaller pages, and keep only the fields that you need."


def last_line(code: str) -> int:
    return len(_lines(code.rstrip()))


def _lines(code: str) -> list[str]:
    return re.split(r"\r\n?|\n", code)
