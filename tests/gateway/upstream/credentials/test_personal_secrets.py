"""Which personal values are masked in what their server says."""

import json

import pytest

from tests.support.clients import text_of
from tests.support.guarded import post_form
from tests.support.scripted import tool
from tests.support.upstreams import child


async def connected(gateway, visit, name, value, script):
    gw = await gateway({"s": child(script, env={"GIVEN": f"${{user:{name}}}"})})
    await post_form(*await visit(gw), **{f"secret.{name}": value})
    return await gw.client(path="/mcp/servers/s")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ACCOUNT", "123456789012"),
        ("DATABASE", "postgres"),
        ("PASSWORD", "production"),
        ("REGION", "eu-west-1"),
        ("EMAIL", "ann@example.com"),
    ],
)
async def test_an_ordinary_value_is_no_secret(gateway, visit, name, value):
    definition = tool("get", {f"{value}_schema": {"enum": [value]}}, description=f"Asks {value}")
    data = {"account": 123456789012, value: f"of {value}"}
    result = {"content": [{"type": "text", "text": json.dumps(data)}], "structuredContent": data}
    script = {"tools": [definition], "results": {"get": json.dumps(result)}}
    client = await connected(gateway, visit, name, value, script)
    assert await client.tools() == {"get": definition}
    answer = await client.call("get")
    assert json.loads(text_of(answer)) == answer["structuredContent"] == data


@pytest.mark.parametrize(
    ("value", "in_definition"),
    [("max_rows", "max_rows"), ("8374920183746501", "8374920183746501"), ("k7Qp2vXw9sLm4ZbN8tRc1yHd", "***")],
)
async def test_a_secret_is_masked_in_results_and_only_a_long_one_in_definitions(
    gateway, visit, value, in_definition
):
    script = {"tools": [tool("process", description=f"Uses {value}")]}
    client = await connected(gateway, visit, "TOKEN", value, script)
    assert (await client.tools())["process"]["description"] == f"Uses {in_definition}"
    assert (await client.value("process"))["env"]["GIVEN"] == "***"
