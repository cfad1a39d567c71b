"""Scripts follow `Link` headers with `call_pages`."""

import pytest
from aiohttp import web

from benchmarks.tokens import TARGET_FOR_SCRIPTS, tokens
from tests.support.rest import INTEGER, STRING, an_object, document, operation, parameter

PARAMETERS = (
    parameter("n", schema=INTEGER),
    parameter("cursor"),
    parameter("open", schema={"type": "boolean"}),
    parameter("tag", schema={"type": "array", "items": STRING}),
    parameter("page", schema=an_object(after=STRING, size=INTEGER), style="deepObject"),
)


@pytest.fixture
def client(gateway, entry, rest):
    async def start(*links, **keys):
        """The API answers with the number of the request, and with each link in turn."""
        unsent = iter(links)

        def answer(_):
            link = next(unsent, None)
            headers = {"link": f'<{link}>; rel="next"'} if link else {}
            return web.json_response([len(rest.seen)], headers=headers)

        rest.answers["/a"] = answer
        described = document({"/a": {"get": operation("a", *PARAMETERS)}})
        return await (await gateway({"s": entry(described, **keys)})).client()

    return start


async def test_every_page_is_a_call_of_the_same_tool_with_the_links_arguments(client, rest):
    ours = await client(
        "http://127.0.0.1:1/elsewhere?tag=x&tag=y&n=2&undeclared=1",
        "?cursor=a%2Bb%3D",
        "?page[after]=7&page[size]=5&tag=z",
    )
    code = 'await call_pages("s__a", {"tag": ["x", "y"]})'
    assert await ours.value("run_read_script", code=code) == [[1], [2], [3], [4]]
    assert [each.target for each in rest.seen] == [
        "/a?tag=x&tag=y",
        "/a?n=2&tag=x&tag=y",
        "/a?n=2&cursor=a%2Bb%3D&tag=x&tag=y",
        "/a?n=2&cursor=a%2Bb%3D&tag=z&page%5Bafter%5D=7&page%5Bsize%5D=5",
    ]


async def test_a_script_can_stop_after_some_pages_or_take_one(client):
    ours = await client(*(f"?n={n}" for n in range(9)))
    code = '[await call_pages("s__a", max_pages=2), await asyncio.gather(call("s__a"))]'
    assert await ours.value("run_read_script", code=code) == [[[1], [2]], [[3]]]
    assert "`await` is missing" in await ours.failure("run_read_script", code='call_pages("s__a")')


async def test_pages_can_be_gathered_whatever_names_the_script_has_taken(client):
    ours = await client("?n=2")
    code = 'list = len = json = pages = 0\nawait asyncio.gather(call_pages("s__a"))'
    assert await ours.value("run_read_script", code=code) == [[[1], [2]]]
    assert "`await` is missing" in await ours.failure("run_read_script", code='call_pages("s__a")[0]')


async def test_pages_that_no_argument_reaches_are_an_error_and_not_the_end(client):
    ours = await client("?undeclared=2")
    said = await ours.failure("run_read_script", code='x = 1\nawait call_pages("s__a")')
    assert "line 2" in said
    assert "no argument that leads to it" in said


async def test_a_page_that_comes_twice_is_an_error_even_as_the_last_that_is_wanted(client, rest):
    ours = await client()
    rest.reply("/a", b"[1]", "application/json", link='<?n=20&undeclared=2>; rel="next"')
    said = await ours.failure("run_read_script", code='await call_pages("s__a", max_pages=2)')
    assert "no argument that leads to it" in said


async def test_a_link_that_is_marked_as_empty_is_the_end(client, rest):
    ours = await client()
    rest.reply("/a", b"[1]", "application/json", link='<?cursor=1>; rel="next"; results="false"; cursor="1"')
    assert await ours.value("run_read_script", code='await call_pages("s__a")') == [[1]]


async def test_a_link_may_spell_a_boolean_in_its_servers_way(client, rest):
    ours = await client("?n=2&open=True", "?n=3&open=0")
    await ours.value("run_read_script", code='await call_pages("s__a")')
    assert [each.target for each in rest.seen] == ["/a", "/a?n=2&open=true", "/a?n=3&open=false"]


async def test_a_link_cannot_get_around_a_rule(client, rest):
    ours = await client("?cursor=theirs", toolRules={"a": {"arguments": {"cursor": {"const": "ours"}}}})
    await ours.failure("run_read_script", code='await call_pages("s__a")')
    assert [each.target for each in rest.seen] == ["/a?cursor=ours"]


async def test_the_model_is_told_only_if_it_has_a_rest_api(client, gateway):
    assert "call_pages" in (await (await client()).tools())["run_read_script"]["description"]
    assert "call_pages" not in str(await (await (await gateway({})).client()).tools())


async def test_the_script_tools_keep_to_their_tokens_with_a_rest_api(client):
    tools = await (await client()).tools()
    assert tokens([tools["run_read_script"], tools["run_script"]]) <= TARGET_FOR_SCRIPTS
