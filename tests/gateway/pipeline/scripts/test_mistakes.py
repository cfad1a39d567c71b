"""What models write: each mistake gets its line and its remedy, and each habit works."""

import json

import pytest

from tests.support.scripting import failure, output
from tests.support.upstreams import child

MISTAKES = {
    'call("s__echo")': "Write `await call(...)`",
    'r = call("s__echo"); r["id"]': "An `await` is missing",
    'await call("s__echo")["id"]': "`(await call(...))[...]`",
    'r = call("s__echo"); r.get("id")': "An `await` is missing",
    '[each for each in call("s__echo")]': "An `await` is missing",
    'r = call("s__echo")': "did not run, because its `await` is missing",
    'print(call("s__echo"))': "`await` is missing",
    '[call("s__echo") for _ in "ab"]': "`await` is missing",
    'a, b = asyncio.gather(call("s__echo"), call("s__echo"))': "An `await` is missing",
    "asyncio.gather(asyncio.sleep(0), asyncio.sleep(0))": "An `await` is missing",
    'await asyncio.gather([call("s__echo")])': "`asyncio.gather(*calls)`",
    'def f(): await call("s__echo")': "Define the function with `async def`",
    'json.loads(await call("s__echo"))': "parsed already",
    '(await call("s__big", {"size": 1})).get("id")': "Print a little of the result",
    '{"user": None}["user"]["name"]': "Check for None first",
    '(await asyncio.gather(call("s__x"), return_exceptions=True))[0]["id"]': "A gathered call failed",
    'await call("search_tools", {"query": "echo"})': "Use search_tools outside the script",
    "datetime.UTC": "now(datetime.timezone.utc)",
    "datetime.datetime.utcnow()": "now(datetime.timezone.utc)",
    "datetime.datetime.now() < datetime.datetime.now(datetime.timezone.utc)": "a time zone",
    're.sub("a", lambda m: "b", "a")': "This is a subset of Python",
    'next(n for n in [1, 2] if await call("s__echo"))': "a `for` loop with `break`",
    'any((await call("s__echo"))["ok"] for n in [1, 2])': "a `for` loop with `break`",
    'await call("s__echo", {"a": datetime.timedelta(1)})': "make it a str or an int",
    'import decimal; await call("s__echo", {"a": decimal.Decimal(1) / 3})': "cannot be sent exactly",
    "exit()": "write `return`",
    "raise ToolError": "`except Exception`",
    "collections.OrderedDict()": "This is a subset of Python",
    "await 1": "Only `call(...)`",
    'await call("s__ecko")': "s__echo",
    "await s__echo()": 'Write `await call("s__echo", {...})`',
    'await call("s__echo", size=1)': '{"argument": value}',
    'await call_tool("s__echo")': 'a script has `call("server__tool", {...})`',
    "Counter([])": "Write `collections.Counter`",
    "datetime.now()": "datetime.datetime.now",
    "statistics.mean([1])": "Write `import statistics` first",
    '(await call("s__echo")).params': 'Write `result["field"]`',
    '(await call("s__echo"))["items"]': "Print a little of the result",
    "asyncio.Semaphore(5)": "limits parallel calls by itself",
    "import requests": "Only part of the standard library",
    "def pages(): yield 1": "Collect the values in a list",
    "x = (1,": "SyntaxError",
    "```python": "no fence",
}
OUTSIDE = [
    'open("/etc/passwd").read()',
    'import pathlib; pathlib.Path("pyproject.toml").read_text()',
    'import os; os.environ["PATH"]',
    'import os; os.getenv("PATH")',
    'import os; os.listdir(".")',
    "import socket",
    "import subprocess",
]
HABITS = {
    "import asyncio, json\nawait asyncio.gather(call('s__big', {'size': 1}), return_exceptions=True)": ["x"],
    "async def main():\n    return await call('s__big', {'size': 1})\nasyncio.run(main())": "x",
    "from datetime import datetime\ndatetime.fromisoformat('2026-01-02T03:04:05Z').day": 2,
    "from collections import Counter\nCounter('aab').most_common(1)": [["a", 2]],
    "datetime.datetime.now().year > 2000": True,
    "next(n for n in [1, 2] if n > 1)": 2,
    "rows = (n for n in [1, 2, 3]); next(rows), next(rows), list(rows)": [1, 2, [3]],
    "d = {'a': 1}; {'all': (d.keys(), d.values(), d.items())}": {"all": [["a"], [1], [["a", 1]]]},
    "map(str, range(2)), filter(None, [0, 1]), range(2)": [["0", "1"], [1], [0, 1]],
    "['<coroutine object f> was never awaited']": ["<coroutine object f> was never awaited"],
    "import asyncio\nd = {'é': 1}\nf'{d['é']}', await asyncio.gather(return_exceptions=True)": ["1", []],
    "async def f(n): return n\nlater = f(0)\nawait asyncio.gather(later, f(await f(1)))": [0, 1],
    "def f(): return range(2)\nif f() == range(2): return{1: 2}.keys()\n0": [1],
    "async def f(n): 1 / n\ntry: await asyncio.gather(f(0), f(1))\nexcept Exception: print(0)": 0,
    "json = 1\nawait call('s__big', {'size': json})": "x",
    "[math.floor(1.5), re.findall('a', 'aa'), {3}, datetime.date(2026, 1, 2)]": [
        1,
        ["a", "a"],
        [3],
        "2026-01-02",
    ],
    "list = len = dict = 1; 'é', (\n list) # the end": ["é", 1],
    "collections.Counter('aab'), collections.defaultdict(list)": [{"a": 2, "b": 1}, {}],
    "any(c == 'x' for c in await call('s__big', {'size': 1}))": True,
    "all([await call('s__big', {'size': n}) for n in [1, 2]])": True,
    "async def f(a, b): return a + b\nawait asyncio.gather(*map(f, [1, 2], [3, 4]))": [4, 6],
    "from decimal import Decimal\n"
    "(await call('s__echo', {'a': Decimal('19.90') * 3}))['params']['arguments']": {"a": 59.7},
    "x = 1\r\nx + 1\r\n": 2,
    "await asyncio.sleep(0.01)\n1": 1,
}


async def test_a_mistake_gets_its_line_and_its_remedy(gateway):
    client = await (await gateway({"s": child()})).client()
    for code, remedy in MISTAKES.items():
        said = await failure(client, f"größe = 1\n{code}")
        assert said.startswith(f"The script failed at line 2: {code}\n"), said
        assert remedy in said, said


async def test_a_dropped_call_is_found_before_anything_runs(gateway):
    gw = await gateway({"s": child()})
    code = 'await call("s__echo")\nasync def main(): pass\nmain()'
    assert "line 3: main()\nAn `await` is missing, so nothing was run" in await failure(
        await gw.client(), code
    )
    assert await gw.audit(server="s", kind="call") == []


@pytest.mark.parametrize(
    "dropped",
    [
        "[close(n) for n in [1, 2]]",
        "list(map(close, [1, 2]))",
        "asyncio.gather(close(1), close(2))",
        'x = call_pages("s__echo")',
    ],
)
async def test_a_script_does_not_succeed_if_its_own_async_function_never_ran(gateway, dropped):
    client = await (await gateway({"s": child()})).client()
    said = await failure(client, f'async def close(n): await call("s__echo")\n{dropped}\n"all closed"')
    assert f"line 2: {dropped}\nThis did not run, because its `await` is missing" in said


async def test_quotes_that_repeat_inside_an_f_string_hide_no_mistake(gateway):
    client = await (await gateway({"s": child()})).client()
    said = await failure(client, """é = {"é": 1} # it's\ncall("s__echo", {"a": f"{é["é"]:{2}} {{"})""")
    assert "line 2" in said
    assert "so nothing was run" in said


async def test_a_failure_in_a_function_or_a_gathered_call_has_the_scripts_own_line(gateway):
    client = await (await gateway({"s": child()})).client()
    assert "line 2: return 1 / 0" in await failure(client, "def f():\n    return 1 / 0\nf()")
    for count in (1, 3):
        code = f'é = 1\nawait asyncio.gather(*[call("s__x") for _ in range({count})])\n1'
        assert "line 2: await asyncio.gather" in await failure(client, code)


async def test_there_are_no_files_network_or_environment(gateway):
    client = await (await gateway({})).client()
    for code in OUTSIDE:
        said = await failure(client, code)
        assert "no files, network or environment" in said or "Only part of the standard library" in said, said


async def test_what_models_often_write_works(gateway):
    client = await (await gateway({"s": child()})).client()
    for code, value in HABITS.items():
        assert json.loads(await output(client, code)) == value
    assert "gave no output" in await output(client, "x = 1")
