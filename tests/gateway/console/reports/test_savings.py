import re

import pytest

from gateway.catalog.lists.deferral import estimate_tokens
from tests.support.clients import text_of
from tests.support.dashboards import ON, report, wiki
from tests.support.scripted import tool
from tests.support.upstreams import child

TOOLS = [tool(f"get_{n}", description="Fetch a page. " * 40) for n in range(60)]


async def test_savings_follow_each_persons_real_list_and_searches_count_against_them(gateway):
    access = {"*": {"allow": ["dashboard__*", "big__get_1*"]}, "all": {"allow": ["*"]}}
    gw = await gateway({"big": child({"tools": TOOLS})}, team=True, access=access, **ON)
    gw.key("root", ["all"], admin=True)
    root, ann = await gw.client(user="root"), await gw.client(user="ann")
    found = text_of(await root.call("search_tools", query="fetch a page"))
    await ann.call("big__get_1")
    lists = [estimate_tokens((await client.tools()).values()) for client in (root, ann)]
    hers = estimate_tokens(each for each in TOOLS if each["name"].startswith("get_1"))

    team, own = await report(root, "savings"), await report(ann, "savings")

    assert (team["conversations"], team["searches"]) == (2, 1)
    assert team["searchTokens"] == pytest.approx(len(found) / 4, rel=0.1)
    assert team["tokensWithout"] == estimate_tokens(TOOLS) + hers
    assert team["tokensWith"] == sum(lists) + team["searchTokens"]
    assert (own["tokensSaved"], own["searches"]) == (hers - lists[1], 0)


async def test_a_script_saves_the_results_that_it_kept_out_unless_it_fails(gateway):
    gw = await gateway({"s": child()}, team=True, **ON)
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    fetch = 'text = await call("s__big", {"size": 40_000})\n'
    await ann.value("run_script", code=f"{fetch}len(text)")
    await bob.failure("run_script", code=f"{fetch}1 / 0")

    hers, his = await report(ann, "savings"), await report(bob, "savings")

    assert (hers["scripts"], hers["scriptTokensWithout"], his["scriptTokensWithout"]) == (1, 10_000, 0)
    assert 0 < hers["scriptTokensWith"] < 50
    assert hers["tokensWithout"] == hers["listTokensWithout"] + 10_000
    assert hers["tokensWith"] == hers["listTokensWith"] + hers["scriptTokensWith"]
    assert re.search(r"results of 1 script *\| +10,000", text_of(await ann.call("dashboard__savings")))


async def test_a_loss_is_called_a_loss_and_the_method_is_named(gateway):
    client = await (await gateway({"wiki": wiki()}, **ON)).client()
    await client.call("wiki__find")
    text = text_of(await client.call("dashboard__savings"))
    assert "tokens more than without the gateway" in text
    assert "Method: Tokens are estimated at 4 bytes" in text


async def test_a_service_and_a_github_team_are_counted_under_their_own_rules(gateway):
    access = {
        "*": {"allow": ["dashboard__*", "big__get_1*"]},
        "bots": {"allow": ["big__get_2"]},
        "Acme/Interns": {"deny": ["big__get_1?"]},
    }
    auth = {"github": {"clientId": "id", "clientSecret": "secret", "allow": {"groups": ["acme/interns"]}}}
    auth["github"]["url"] = "http://127.0.0.1:1"
    gw = await gateway({"big": child({"tools": TOOLS})}, team=True, access=access, auth=auth, **ON)
    users = gw.gateway.store.users
    users.add("ci", ["bots"], service=True)
    users.signed_in(gw.gateway.current.config.auth.github.issuer, "1", {"groups": ["acme/interns"]}, "ann")
    gw.key("root", admin=True)
    await (await gw.client(user="ann")).call("big__get_1")
    await (await gw.client(user="ci")).call("big__get_2")

    team = await report(await gw.client(user="root"), "savings")

    assert team["tokensWithout"] == estimate_tokens([TOOLS[1]]) + estimate_tokens([TOOLS[2]])
