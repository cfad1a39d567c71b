import html
import re

from tests.support.dashboards import CRASHES, WITHHOLDING, Console, wiki
from tests.support.scripted import tool
from tests.support.upstreams import child

LABELS = {"type": "array", "items": {"enum": ["bug", "idea"], "type": "string"}, "description": "What it is"}


async def test_a_hit_leads_to_a_page_in_a_persons_words(gateway, cleanup):
    issues = child({"tools": [tool("open_issue", {"labels": LABELS}, description="Open an issue.")]})
    servers = {"issues": issues, "bad": CRASHES, "own": wiki(env={"T": "${user:T}"})}
    gw = await (await gateway(servers, team=True)).listed()
    ann = await Console.of(gw, cleanup, "ann")

    [link] = re.findall(r'href="([^"]*)">issues__open_issue', (await ann.get("/tools?q=open+issue")).html)
    found, described = await ann.text("/tools?q=open+issue"), await ann.text(html.unescape(link))
    assert "may change things Open an issue." in described
    assert "labels list of string What it is One of: bug, idea" in described
    assert re.search(r"Not searched bad (Down|Starting) .* Connect own", found)
    everything = found + described + await ann.text("/tools?q=zebra")
    assert [
        word for word in ("inputSchema", "`", "call_tool", "the user", "last words") if word in everything
    ] == []
    assert '"callWith": "call_tool"' in await ann.text("/tools?q=open+issue&raw=1")


async def test_the_heading_says_when_no_tool_fits_well(gateway, cleanup):
    weather = child({"tools": [tool("forecast", description="Get the weather")]})
    settings = {"toolSearch": {"model": None}, "dashboard": {"enabled": False}}
    gw = await (await gateway({"s": weather}, team=True, **settings)).listed()
    await gw.gateway.search.settled()
    ann = await Console.of(gw, cleanup, "ann")
    assert "Best matches" in await ann.text("/tools?q=weather")
    assert "Nothing fits well" in await ann.text("/tools?q=pack+for+a+picnic+outdoors+tomorrow")


async def test_a_withheld_tool_looks_like_one_that_does_not_exist(gateway, cleanup):
    gw = await gateway({"wiki": wiki(), "vault": wiki()}, team=True, access=WITHHOLDING)
    ann = await Console.of(await gw.listed(), cleanup, "ann")
    for name in ("wiki__purge", "vault__find", "wiki__finds"):
        page = await ann.get(f"/tools?name={name}")
        assert (page.status, "You have no tool of that name" in page.html) == (404, True)
        assert not re.search(r">(wiki__purge|vault)", page.html)
    assert ">wiki__find</a>" in page.html
