"""One bad definition makes an official client refuse a whole list. None may get that far."""

import json

import pytest

from tests.interop.sdks import Refused
from tests.support.clients import text_of
from tests.support.scripted import tool


def an_object(**properties):
    return {"type": "object", "properties": properties}


def nested(depth):
    return an_object(inner=nested(depth - 1)) if depth else {"type": "string"}


def returning(name, **field):
    return tool(name, outputSchema=an_object(field=field))


EITHER = {"anyOf": [an_object(a={"type": "string"}), an_object(b={"type": "number"})]}

FATAL = {
    "tools": [
        {"name": "no_input_schema"},
        tool("empty_input_schema", inputSchema={}),
        tool("null_description", description=None),
        tool("array_output", outputSchema={"type": "array"}),
        tool("true_property", {"anything": True}),
        returning("dangling_ref", **{"$ref": "#/$defs/gone"}),
        returning("invalid_output_schema", type="text"),
        tool("root_any_of", inputSchema=EITHER),
        tool("root_any_of_output", outputSchema=EITHER),
        tool("hint_as_text", annotations={"readOnlyHint": "yes"}),
    ],
    "prompts": [
        {"name": "null_description", "description": None},
        {"name": "null_arguments", "arguments": None},
        {"name": "required_as_text", "arguments": [{"name": "a", "required": "yes"}]},
    ],
    "resources": [
        {"uri": "note://no-name"},
        {"uri": "note://null-type", "name": "null_type", "mimeType": None},
        {"uri": "note://priority", "name": "priority", "annotations": {"priority": 7}},
        {"uri": "note://date", "name": "date", "annotations": {"lastModified": "yesterday"}},
    ],
    "resourceTemplates": [
        {"uriTemplate": "note://no-name/{id}"},
        {"uriTemplate": "note://null/{id}", "name": "null_description", "description": None},
    ],
}
"""Each fails the list by itself, and can be mended."""

HOPELESS = {
    "tools": [{"description": "It has no name"}, tool("text_input", inputSchema={"type": "string"}), None],
    "prompts": [{"description": "It has no name"}, {"name": "nameless_argument", "arguments": [{}]}],
    "resources": [{"name": "It has no URI"}],
    "resourceTemplates": [{"name": "It has no template"}],
}
"""Each fails the list by itself, and can only be left out."""

AWKWARD = [
    tool("array_without_items", {"list": {"type": "array"}}),
    tool("invalid_schema", {"field": {"type": "text"}}),
    tool("odd_property_names", {"filter[a b]": {"type": "string"}}),
    tool("no_properties", inputSchema={"type": "object"}),
    tool("deep", inputSchema=nested(20)),
    returning("unkept_promise", type="string"),
]
"""Tools that the SDKs list, and that trouble them or their hosts later."""

UNCOMPILABLE = [
    returning("escaped_hyphen", type="string", pattern=r"^\d+\-\d+$"),
    returning("inline_flag", type="string", pattern="(?i)^ok$"),
    returning("named_group", type="string", pattern=r"^(?P<year>\d{4})$"),
    returning("nullable_without_type", nullable=True, allOf=[{"type": "string"}]),
    returning("old_id_keyword", id="field", type="string"),
]
"""Output schemas that other validators take, but not the one that the TypeScript SDK runs as it lists."""

LISTED_UNDER = {"resources": "uri", "resourceTemplates": "uriTemplate"}


def script(lists):
    return {"templates" if kind == "resourceTemplates" else kind: entries for kind, entries in lists.items()}


@pytest.fixture
async def gw(gateway, upstream):
    """The same bad server twice, so that its definitions are both deferred and listed whole."""
    lists = {kind: [*HOPELESS[kind], *FATAL[kind]] for kind in FATAL}
    lists["tools"] += AWKWARD
    server = await upstream(**script(lists))
    return await gateway({"deferred": server.entry(), "shown": server.entry(exemptFromDeferral=True)})


async def test_the_typescript_client_refuses_each_without_the_gateway(upstream, typescript):
    async def listed(kind, entries):
        server.script = script({kind: entries})
        return await (await typescript.connect(server.entry()["url"])).list(kind)

    server = await upstream()
    assert len(await listed("tools", AWKWARD)) == len(AWKWARD)
    for lists in (FATAL, HOPELESS, {"tools": UNCOMPILABLE}):
        for kind, entries in lists.items():
            assert await listed(kind, []) == []
            for entry in entries:
                with pytest.raises(Refused):
                    await listed(kind, [entry])


@pytest.mark.parametrize(
    ("path", "servers", "own"),
    [
        ("/mcp", ["shown"], ["call_read_tool", "call_tool", "run_read_script", "run_script", "search_tools"]),
        ("/mcp/names", ["deferred", "shown"], ["search_tools"]),
        ("/mcp/full", ["deferred", "shown"], []),
    ],
    ids=["default", "names", "full"],
)
async def test_every_list_is_accepted_and_holds_all_that_can_be_mended(gw, connect, path, servers, own):
    client = await connect(gw.url + path)
    tools = [f"{server}__{each['name']}" for server in servers for each in FATAL["tools"] + AWKWARD]
    assert [each["name"] for each in await client.list("tools")] == sorted(tools + own)
    for kind in ("prompts", "resources", "resourceTemplates"):
        key, form = (LISTED_UNDER[kind], "toolbooth://{}/{}") if kind in LISTED_UNDER else ("name", "{}__{}")
        expected = [
            form.format(server, each[key]) for server in ("deferred", "shown") for each in FATAL[kind]
        ]
        assert [each[key] for each in await client.list(kind)] == sorted(expected)


async def test_a_deferred_tool_may_break_the_promise_of_its_output_schema(gw, connect):
    """A client fails such a call if it was shown the schema, so call tools and stubs must show none."""
    name = "deferred__unkept_promise"
    for path, listed, arguments in (("/mcp", "call_tool", {"name": name}), ("/mcp/names", name, {})):
        client = await connect(gw.url + path)
        await client.list("tools")
        echoed = json.loads(text_of(await client.call(listed, **arguments)))
        assert echoed["params"]["name"] == "unkept_promise"


@pytest.mark.parametrize("definition", UNCOMPILABLE, ids=lambda definition: definition["name"])
async def test_an_output_schema_that_typescript_cannot_compile_does_not_cost_the_list(
    gateway, upstream, typescript, definition
):
    gw = await gateway({"s": (await upstream(tools=[definition])).entry()})
    client = await typescript.connect(gw.url + "/mcp/full")
    assert [each["name"] for each in await client.list("tools")] == [f"s__{definition['name']}"]
