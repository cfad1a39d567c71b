"""What was written against a release keeps working: nothing goes missing, and nothing more is required."""

import json
import re

import pytest

from tests.release import surface
from tests.release.surface import breaks, members

SAMPLES = {"server": "personal", "provider": "oidc", "issuer_hash": "cimd", "path": "/mcp"}
"""For the parameters in routes."""

UNLISTED = re.compile(r" dashboard__toolbooth_\w+")
"""An App's own tools under prefixed names. A host would let any view call them, so they only answer."""


@pytest.fixture
def pinned(release):
    return json.loads((release / "surface.json").read_text())


def test_commands_keep_their_flags_and_arguments(pinned):
    assert breaks(pinned["commands"], surface.commands()) == []


def test_environment_variables_keep_their_names(pinned):
    assert breaks(pinned["variables"], surface.variables()) == []


def test_the_configuration_keeps_its_keys(pinned, cli):
    assert breaks(pinned["config"], surface.in_schema("config", json.loads(cli("schema").stdout))) == []


def test_keys_and_spellings_that_the_schema_leaves_out_still_load(cli):
    remarks = dict.fromkeys(("$comment", "_comment", "comment", "//"), "")
    spellings = {
        "stdio": ("local",),
        "http": ("https", "streamableHttp", "streamable_http", "streamable", "httpStream"),
        "sse": ("http+sse",),
        "ws": ("wss", "websocket", "websockets"),
        "auto": ("auto", "remote", ""),
    }
    places = {"stdio": {"command": "x"}, "ws": {"url": "wss://example.com"}}
    servers = {
        f"{kind} {word}": {"type": word, **places.get(kind, {"url": "https://example.com"}), **remarks}
        for kind, words in spellings.items()
        for word in words
    }
    ignored = {"callbackPort": 8080, "authServerMetadataUrl": "https://example.com"}
    servers["http foreign"] = {**servers["http https"], "headersHelper": "x", "oauth": ignored}
    cli.files["project"].write_text(json.dumps({"mcpServers": servers, **remarks}))
    listed = {server["name"]: server["type"] for server in cli.json("list")}
    assert listed == {name: name.split()[0] for name in servers}


@pytest.mark.parametrize("mode", surface.MODES)
async def test_routes_answer_and_tools_keep_their_parameters(pinned, gateway, mode):
    gw, headers = await surface.serve(gateway, mode)
    listed = {name: tool for name, tool in pinned[f"{mode} tools"].items() if not UNLISTED.search(name)}
    assert breaks(listed, await surface.tools(gw, headers)) == []
    session = await gw.client("legacy", headers=headers)  # a GET on an MCP route needs one

    async def is_served(method, route):
        url = gw.url + re.sub(r"\{(\w+)\}", lambda name: SAMPLES[name[1]], route)
        async with gw.http.request(method, url, headers=session.headers, allow_redirects=False) as response:
            return response.status not in (404, 405) and response.status < 500

    routes = [(method, route) for route, methods in pinned[f"{mode} routes"].items() for method in methods]
    assert [route for route in routes if not await is_served(*route)] == []
    assert (await is_served("GET", "/nowhere"), await is_served("PUT", "/healthz")) == (False, False)


async def test_the_tools_that_are_no_longer_listed_still_answer(pinned, gateway):
    gw, headers = await surface.serve(gateway, "local")
    unlisted = [name.split() for name in pinned["local tools"] if UNLISTED.search(name) and "." not in name]
    assert len(unlisted) == 6
    for path, name in unlisted:
        client = await gw.client(path=path, capabilities=surface.APPS, headers=headers)
        result = await client.call(name, **({"server": "s"} if name.endswith("details") else {}))
        assert result["structuredContent"], result


async def test_events_between_replicas_keep_their_tags_and_fields(pinned, gateway):
    assert breaks(pinned["events"], surface.events(await gateway({}))) == []


def test_additions_pass_and_only_they():
    before = {"tool": members(["id"], ["limit", "offset"]), "other": members()}
    grown = {
        "tool": members([], ["id", "limit", "offset", "more"]),
        "other": members(),
        "new": members(["x"]),
    }
    assert breaks(before, grown) == []
    assert breaks(before, {"tool": members(["id", "limit", "more"])}) == [
        "other is gone",
        "tool: limit is now required",
        "tool: more is now required",
        "tool: offset is gone",
    ]
