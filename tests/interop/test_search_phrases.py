"""The phrases that ship for presets and packages, with the real servers' descriptions and the real model."""

import pytest

from gateway.config.presets import PRESETS
from gateway.config.presets.phrases import phrases_for
from tests.interop.programs import FOLDER, node, npm_server

# Model-written, and but for the first not the phrases' own words.
QUERIES = {
    "memory": {
        "remember a fact about the user": "create_entities",
        "remember that Ana likes tea": "add_observations",
        "what do we know about Ana?": "search_nodes",
    },
    "playwright": {
        "open the company's homepage": "browser_navigate",
        "sign in on this site": "browser_fill_form",
    },
    "sqlite": {"what tables are there?": "search_objects"},
}


@pytest.mark.parametrize("server", QUERIES)
async def test_the_phrases_name_real_tools_and_find_them(gateway, tmp_path, server):
    node(22)
    entry = {"preset": server, "cwd": str(FOLDER), "env": {"npm_config_offline": "true"}}
    if server == "memory":
        entry = npm_server("memory")
    environ = {"DSN": "sqlite:///:memory:"}
    gw = await gateway({"s": entry}, environ=environ, toolSearch={"model": None})
    listed = await (await gw.client(path="/mcp/servers/s")).tools()
    phrases = phrases_for(entry["args"]) if server == "memory" else PRESETS[server]["searchPhrases"]
    assert phrases.keys() <= listed.keys()
    await gw.gateway.search.settled()
    client = await gw.client()
    for query, name in QUERIES[server].items():
        assert f"s__{name}" in [
            hit["name"] for hit in (await client.search(query=query, limit=2))["tools"]
        ], query


async def test_an_entrys_own_phrases_replace_those_of_its_package_tool_by_tool(gateway):
    gw = await gateway({"s": npm_server("memory", searchPhrases={"delete_entities": []})})
    client = await gw.client()
    hits = (await client.search(query="forget", limit=5))["tools"]
    assert {hit["name"] for hit in hits} == {"s__delete_observations", "s__delete_relations"}
